// Package alert decides which alerts fire, and posts each change to a webhook.
//
// [RuleEvaluator] applies the operator's thresholds, from gale.alerts.rules. [BuiltinEvaluator] raises the alerts
// that need no rule, such as a stuck task or a missing Nimbus. Both are free of I/O, take the time as an argument,
// and are not safe for concurrent use. [Webhook] delivers what they return.
package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift/gale"
)

// The states of an alert.
const (
	Firing   = "firing"
	Resolved = "resolved"
)

// Alert is a rule that fires for one topology, or that has stopped firing. Its JSON is the body that the webhook
// gets.
type Alert struct {
	State string     `json:"state"`
	Rule  string     `json:"rule"`
	Level gale.Level `json:"level"`
	// Kind is set if the alert is built in.
	Kind      string  `json:"kind,omitempty"`
	Topology  string  `json:"topology"`
	Component string  `json:"component,omitempty"`
	Metric    string  `json:"metric"`
	Threshold float64 `json:"threshold"`
	// Value is the metric's value, or nil if it has none.
	Value *float64  `json:"value"`
	Since time.Time `json:"since"`
	Time  time.Time `json:"time"`
	// Text is the field that chat services show.
	Text string `json:"text"`
	// Readers are the users who may see Text if the alert is a topology's problem, since that can quote its errors.
	Readers auth.TopologyACL `json:"-"`
}

// IsProblem reports whether the alert comes from a topology's condition.
func (a Alert) IsProblem() bool {
	return a.Kind != "" && a.Kind != NoNimbus && a.Kind != NoSupervisor && a.Kind != NoData
}

// Redacted returns the alert as it is shown to users who may not read its topology.
func (a Alert) Redacted() Alert {
	if a.IsProblem() && a.State == Firing {
		a.Text = fmt.Sprintf("%s is %s (%s)", a.Topology, a.Level, a.Kind)
	}
	if a.IsProblem() {
		a.Component = ""
	}
	return a
}

// alertKey names a topology and not its id, so that an alert goes on through a resubmit that does not fix the cause.
type alertKey struct{ rule, topology string }

// Sort orders alerts by topology and rule.
func Sort(alerts []Alert) []Alert {
	slices.SortFunc(alerts, func(a, b Alert) int { return cmp.Or(cmp.Compare(a.Topology, b.Topology), cmp.Compare(a.Rule, b.Rule)) })
	return alerts
}
