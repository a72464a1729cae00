package conf

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Keys: UI, metrics and alerts.
var (
	// UIPort is the port of the UI, which also serves the REST API and the cluster's Prometheus metrics. With 0, any
	// free port is used.
	UIPort = key("ui.port", 8080, between(0, math.MaxUint16))
	// UIHost is the address that the UI listens on. It overrides gale.bind.host.
	UIHost = optionalKey("ui.host", text)
	// LogviewerPort is the port on which each host's log viewer serves its logs.
	LogviewerPort = key("logviewer.port", 8000, port)
	// MetricsPorts maps `nimbus`, `supervisor` or `drpc` to a port on which that daemon serves its process's Prometheus
	// metrics at `/metrics`, and the probes `/healthz` and `/readyz`.
	MetricsPorts = optionalKey("gale.metrics.ports", metricsPorts)
	// UIHistoryMB limits the history of metrics that the UI stores in storm.local.dir, in MiB.
	UIHistoryMB = key("gale.ui.history.max.mb", 1024, atLeast(128))
	// AlertsMuted lists the kinds of built-in alert that are not raised. The value `all` mutes every kind.
	AlertsMuted = optionalKey("gale.alerts.muted", listOf(alertKind))
	// AlertRules lists your own alert rules, which the UI evaluates. Each has a "name", a "metric" and a threshold in
	// "above" or "below", and optionally "for.secs", "topology" and "component".
	AlertRules = asWritten(optionalKey("gale.alerts.rules", alertRules))
	// AlertWebhook is the URL to which the UI posts when an alert starts or stops firing.
	AlertWebhook = optionalKey("gale.alerts.webhook", httpURL)
	// AlertIntervalSecs is the period over which rates are computed for the alert rules.
	AlertIntervalSecs = seconds(key("gale.alerts.interval.secs", 30, atLeast(1)))
)

const (
	// AllAlerts stands for every kind in [AlertsMuted].
	AllAlerts = "all"
	// BuiltinAlertPrefix, followed by a kind, is the name of a built-in alert.
	BuiltinAlertPrefix = "gale:"
)

var alertKinds = strings.Fields(`no-nimbus no-supervisor no-data no-slot too-few-slots missing-code starting silent no-figures crash-loop stuck stalled
	all-failing failing rollback-loop checkpoints-failing checkpoints-overdue watermark-stuck watermark-ahead worker-exits task-crashes
	rollbacks dead-letters late-records errors`)

func alertKind(v any) (string, error) {
	kind, err := text(v)
	if err == nil && kind != AllAlerts && !slices.Contains(alertKinds, kind) {
		err = fmt.Errorf("there is no alert of the kind %.100q; choose %s, %s", kind, AllAlerts, strings.Join(alertKinds, ", "))
	}
	return kind, err
}

// AlertRule is one entry of [AlertRules].
type AlertRule struct {
	Name, Metric string
	// Topology and Component are empty if the rule applies to all.
	Topology, Component string
	// Below says that the rule fires under the threshold, and not over it.
	Below     bool
	Threshold float64
	ForSecs   int
}

var alertMetrics = []string{
	"emit.rate", "execute.rate", "fail.rate", "fail.share", "latency.p50.ms", "latency.p99.ms", "busy", "backpressure",
	"lag", "watermark.lag.secs", "restarts", "workers.missing", "checkpoint.age.secs",
}

func alertRules(v any) ([]AlertRule, error) {
	rules, err := listOf(alertRule)(v)
	for i, rule := range rules {
		if slices.ContainsFunc(rules[:i], func(r AlertRule) bool { return r.Name == rule.Name }) {
			return nil, fmt.Errorf("two rules have the name %q", rule.Name)
		}
	}
	return rules, err
}

func alertRule(v any) (rule AlertRule, _ error) {
	entry, err := mapOf(anything)(v)
	if err != nil {
		return rule, err
	}
	texts := map[string]*string{"name": &rule.Name, "metric": &rule.Metric, "topology": &rule.Topology, "component": &rule.Component}
	for _, field := range slices.Sorted(maps.Keys(entry)) {
		switch raw := entry[field]; {
		case texts[field] != nil:
			*texts[field], err = text(raw)
		case field == "above" || field == "below":
			rule.Below = field == "below"
			rule.Threshold, err = finite(raw)
		case field == "for.secs":
			rule.ForSecs, err = atLeast(0)(raw)
		default:
			err = errors.New("a rule has only name, metric, above, below, for.secs, topology and component")
		}
		if err != nil {
			return rule, fmt.Errorf("%s: %w", field, err)
		}
	}
	kind, own, _ := strings.Cut(rule.Metric, ":")
	switch {
	case rule.Name == "":
		return rule, errors.New("the rule needs a name")
	case strings.HasPrefix(rule.Name, BuiltinAlertPrefix):
		return rule, fmt.Errorf("names that start with %q are those of the built-in alerts; choose another", BuiltinAlertPrefix)
	case (entry["above"] == nil) == (entry["below"] == nil):
		return rule, errors.New("the rule needs either above or below")
	case !slices.Contains(alertMetrics, rule.Metric) && (own == "" || kind != "user" && kind != "user.rate"):
		return rule, fmt.Errorf("there is no metric %q; choose user:NAME, user.rate:NAME, %s", rule.Metric, strings.Join(alertMetrics, ", "))
	case rule.Component == "" && rule.Metric == "execute.rate":
		return rule, errors.New("execute.rate needs a component")
	case rule.Component != "" && (rule.Metric == "workers.missing" || rule.Metric == "checkpoint.age.secs"):
		return rule, fmt.Errorf("%s is of a whole topology; remove the component", rule.Metric)
	}
	return rule, nil
}

func finite(v any) (float64, error) {
	written, _ := text(v)
	n, err := strconv.ParseFloat(strings.TrimSpace(written), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("want a number, not %s", describe(v))
	}
	return n, nil
}

// httpURL accepts an HTTP or HTTPS URL. Its error does not quote the value, which may hold a token.
func httpURL(v any) (string, error) {
	written, _ := v.(string)
	if u, err := url.Parse(written); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("want a URL that starts with http:// or https://")
	}
	return written, nil
}

func metricsPorts(v any) (map[string]int, error) {
	ports, err := mapOf(port)(v)
	for daemon := range ports {
		if daemon != "nimbus" && daemon != "supervisor" && daemon != "drpc" {
			return nil, fmt.Errorf("%q is none of nimbus, supervisor and drpc; the UI and the log viewer use their own ports", daemon)
		}
	}
	return ports, err
}
