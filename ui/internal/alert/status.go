package alert

import (
	"fmt"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
)

// RuleStatus says for which topologies a rule had data when it was last evaluated.
type RuleStatus struct {
	Name string `json:"name"`
	// Topology is empty if the rule applies to all topologies.
	Topology string `json:"topology"`
	// Test is the rule in words.
	Test string `json:"test"`
	// Watches counts the topologies that have data, and NoData lists the others.
	Watches int           `json:"watches"`
	NoData  []MissingData `json:"noData"`
}

// MissingData says why a rule has no value for a topology.
type MissingData struct {
	Topology string `json:"topology"`
	Reason   string `json:"reason"`
}

func newRuleStatus(rule conf.AlertRule) RuleStatus {
	test, side := rule.Metric, "above"
	if rule.Component != "" {
		test += " of " + rule.Component
	}
	if rule.Below {
		side = "below"
	}
	return RuleStatus{Name: rule.Name, Topology: rule.Topology, Test: fmt.Sprint(test, " ", side, " ", formatNumber(rule.Threshold, -1)), NoData: []MissingData{}}
}

// addTopology counts a topology as watched, or records why the rule has no data for it. An idle topology has no
// latency, but still counts as watched.
func (s *RuleStatus) addTopology(rule conf.AlertRule, r metrics.TopologyMetrics, known bool) {
	latency, reason := strings.HasPrefix(rule.Metric, "latency."), ""
	switch {
	case known:
	case rule.Component != "" && r.Component(rule.Component) == nil:
		reason = fmt.Sprintf("%s has no component %q", r.Name, rule.Component)
	case r.MissingWorkers() > 0 || r.Condition.Activity == gale.Unreported:
		reason = fmt.Sprintf("the figures of %s are missing or old", r.Name)
	case !r.HasLoad:
		reason = fmt.Sprintf("%s runs on Java workers, which do not report %s", r.Name, rule.Metric)
	case !latency || rule.Component == "" && r.Checkpoint != nil && r.EmitRate > 0:
		reason = fmt.Sprintf("%s does not report %s", strings.TrimSuffix(r.Name+"/"+rule.Component, "/"), rule.Metric)
	}
	if reason == "" {
		s.Watches++
	} else {
		s.NoData = append(s.NoData, MissingData{r.Name, reason})
	}
}
