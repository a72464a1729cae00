package healthcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Problem is one thing that is wrong with the cluster, or with one of its topologies.
type Problem struct {
	gale.Problem
	Topology string `json:"topology,omitempty"`
}

// Topology sums up the condition of one topology.
type Topology struct {
	Name     string        `json:"name"`
	Level    gale.Level    `json:"level"`
	Activity gale.Activity `json:"activity"`
}

// Report is the result of a health check. Its problems are sorted with the worst first, and Level is that of the
// worst.
type Report struct {
	Level      gale.Level `json:"level"`
	Summary    string     `json:"summary"`
	Problems   []Problem  `json:"problems"`
	Topologies []Topology `json:"topologies"`
}

// ErrorReport returns the report for a cluster that could not be observed.
func ErrorReport(level gale.Level, err error) Report {
	return Report{level, strings.ReplaceAll(err.Error(), "\n", "; "), []Problem{}, []Topology{}}
}

// String returns a summary line, and a line for each problem. The stack of a stuck task follows its problem,
// indented.
func (v Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", v.Level, v.Summary)
	for _, p := range v.Problems {
		fmt.Fprintf(&text, "%s: %s\n", p.Level, console.Printable(p.Text))
		if p.Kind == topologyhealth.Stuck {
			for line := range strings.Lines(p.Detail) {
				fmt.Fprintf(&text, "    %s\n", console.Printable(strings.TrimSuffix(line, "\n")))
			}
		}
	}
	return text.String()
}

func (v *Report) add(level gale.Level, kind, topology, format string, args ...any) {
	v.Problems = append(v.Problems, Problem{gale.Problem{Level: level, Kind: kind, Text: fmt.Sprintf(format, args...)}, topology})
}

// Observation is what was seen of a cluster.
type Observation struct {
	Cluster storm.ClusterSummary
	// Seeds is the number of Nimbuses that should be running. Required names the topologies that must be.
	Seeds    int
	Required []string
	Readings []metrics.TopologyMetrics
}

// Evaluate finds the cluster's own problems, and adds those of its topologies.
func (e Observation) Evaluate() Report {
	v := Report{Summary: fmt.Sprintf("supervisors: %d, topologies: %d", len(e.Cluster.Supervisors), len(e.Cluster.Topologies)), Problems: []Problem{}, Topologies: []Topology{}}
	if n := len(e.Cluster.Nimbuses); n < e.Seeds {
		v.add(gale.Warning, "nimbus-away", "", "%d of the %d Nimbuses in nimbus.seeds run", n, e.Seeds)
	}
	if len(e.Cluster.Supervisors) == 0 {
		v.add(gale.Critical, "no-supervisor", "", "no supervisor runs")
	}
	for _, s := range e.Cluster.Supervisors {
		if s.Blacklisted {
			v.add(gale.Warning, "blacklisted", "", "%s is blacklisted", s.Host)
		}
	}
	for _, name := range e.Required {
		if !slices.ContainsFunc(e.Readings, func(r metrics.TopologyMetrics) bool { return r.Name == name }) {
			v.add(gale.Critical, "not-running", name, "%s is not running", name)
		}
	}
	for _, r := range e.Readings {
		if r.Status != storm.Active.String() && len(e.Required) > 0 {
			v.add(gale.Warning, "not-active", r.Name, "%s is %s", r.Name, r.Status)
		}
		for _, p := range r.Condition.Problems {
			p.Text = r.Name + ": " + p.Text
			v.Problems = append(v.Problems, Problem{p, r.Name})
		}
		v.Topologies = append(v.Topologies, Topology{r.Name, r.Condition.Level, r.Condition.Activity})
	}
	slices.SortStableFunc(v.Problems, func(a, b Problem) int { return b.Level.Severity() - a.Level.Severity() })
	if len(v.Problems) > 0 {
		v.Level = v.Problems[0].Level
	}
	return v
}
