package alert

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
)

// A phase lasts for some seconds, with one poll in each.
type phase struct {
	secs     int
	status   string
	activity gale.Activity
	kind     string
	level    gale.Level
	// java stands for stock workers, which report no load. noProgress lets the time since the last progress grow.
	java, noProgress, away bool
}

func (b *BuiltinEvaluator) play(phases ...phase) (changes []string) {
	now := time.Unix(0, 0)
	for _, p := range phases {
		for i := range p.secs {
			now = now.Add(time.Second)
			r := metrics.TopologyMetrics{Name: "shop", Status: p.status, Values: metrics.Values{HasLoad: !p.java}, Condition: gale.Condition{Level: p.level, Activity: p.activity}}
			if p.noProgress {
				r.Condition.EvidenceAgeMillis = 1000 * int64(i)
			}
			if p.kind != "" {
				r.Condition.Problems = []gale.Problem{{Kind: p.kind, Level: p.level}, {Kind: p.kind, Level: gale.Warning}}
			}
			var alerts []Alert
			if p.away {
				alerts = b.EvaluateNimbus(errors.New("away"), now)
			} else {
				alerts = append(b.EvaluateNimbus(nil, now), b.EvaluateTopologies([]Topology{{TopologyMetrics: r}}, now)...)
			}
			for _, a := range alerts {
				changes = append(changes, fmt.Sprintln(now.Unix(), a.State, a.Kind, a.Level))
			}
		}
	}
	return changes
}

func TestBuiltinAlertsFireOnceAndOnlyForProblems(t *testing.T) {
	well, stuck := phase{secs: 20}, phase{secs: 10, kind: topologyhealth.Stuck, level: gale.Critical}
	unheard := phase{secs: 120, kind: topologyhealth.NoMetrics, level: gale.Unknown, activity: gale.Unreported, java: true}
	for name, c := range map[string]struct {
		phases []phase
		want   string
	}{
		"a submit":    {[]phase{{secs: 3, kind: topologyhealth.NoSlot}, {secs: 170, kind: topologyhealth.Starting, java: true}, well}, ""},
		"a rebalance": {[]phase{well, {secs: 30, status: "REBALANCING", kind: topologyhealth.Silent}, {secs: 5, kind: topologyhealth.Starting}, well}, ""},
		"a kill":      {[]phase{well, {secs: 30, status: "KILLED", kind: topologyhealth.Silent}}, ""},
		"a failover":  {[]phase{well, {secs: 10, away: true}, unheard, well}, ""},
		"an outage is no part of a hold": {
			[]phase{{secs: 2, kind: topologyhealth.NoSlot}, {secs: 14, away: true}, {secs: 2, kind: topologyhealth.NoSlot}, well}, "",
		},
		"a fault and its end": {[]phase{stuck, well}, "4 firing stuck CRITICAL\n26 resolved stuck CRITICAL\n"},
		"a fault that worsens, and wavers": {
			[]phase{{secs: 10, kind: topologyhealth.Stuck, level: gale.Warning}, stuck, {secs: 10}, {secs: 10, kind: topologyhealth.Stuck, level: gale.Warning}, stuck},
			"4 firing stuck WARNING\n11 firing stuck CRITICAL\n",
		},
		"a fault that a new Nimbus must find again": {
			[]phase{stuck, {secs: 5, away: true}, unheard, {secs: 60, noProgress: true}, stuck}, "4 firing stuck CRITICAL\n",
		},
		"a warning that a worse fault hides": {
			[]phase{{secs: 5, kind: topologyhealth.Failing, level: gale.Warning}, {secs: 60, kind: topologyhealth.AllFailing, level: gale.Critical}},
			"4 firing failing WARNING\n9 firing all-failing CRITICAL\n",
		},
		"a fault that comes and goes": {
			[]phase{stuck, well, stuck, well, stuck, well, stuck, {secs: 310}},
			"4 firing stuck CRITICAL\n26 resolved stuck CRITICAL\n34 firing stuck CRITICAL\n401 resolved stuck CRITICAL\n",
		},
		"a fault that is killed": {[]phase{stuck, {secs: 1, status: "KILLED", kind: topologyhealth.Stuck}}, "4 firing stuck CRITICAL\n11 resolved stuck CRITICAL\n"},
		"a Nimbus that limps": {
			[]phase{{secs: 20, away: true}, {secs: 2}, {secs: 20, away: true}, well}, "16 firing no-nimbus CRITICAL\n48 resolved no-nimbus CRITICAL\n",
		},
	} {
		if got := strings.Join(new(BuiltinEvaluator).play(c.phases...), ""); got != c.want {
			t.Errorf("%s: got\n%swant\n%s", name, got, c.want)
		}
	}
}

func TestMutingResolvesAndSilences(t *testing.T) {
	for _, muted := range []string{topologyhealth.Stuck, conf.AllAlerts} {
		b := BuiltinEvaluator{Muted: []string{muted}}
		b.Restore(Alert{State: Firing, Rule: "gale:stuck", Kind: topologyhealth.Stuck, Topology: "shop", Level: gale.Critical})
		if got := b.play(phase{secs: 60, kind: topologyhealth.Stuck, level: gale.Critical}); !slices.Equal(got, []string{"1 resolved stuck CRITICAL\n"}) {
			t.Errorf("with %s muted: %q", muted, got)
		}
	}
}

func TestEveryKindCanBeMuted(t *testing.T) {
	source, err := os.ReadFile("../../../internal/observe/topologyhealth/observation.go")
	kinds := regexp.MustCompile(`(?m)^\t[A-Z]\w+ += "([a-z-]+)"$`).FindAllStringSubmatch(string(source), -1)
	if err != nil || len(kinds) == 0 {
		t.Fatal("found no kinds of problem", err)
	}
	for _, kind := range append(kinds, []string{"", NoNimbus}, []string{"", NoSupervisor}, []string{"", NoData}) {
		if _, err := conf.Check(conf.Config{conf.AlertsMuted.Name: kind[1]}); err != nil {
			t.Error(err)
		}
	}
}

func TestARuleWithNoDataSaysSo(t *testing.T) {
	reporting := []metrics.WorkerState{{Reporting: true}}
	readings := []metrics.TopologyMetrics{{Name: "java", Workers: reporting}, {Name: "shop", Workers: reporting, Values: metrics.Values{HasLoad: true}}}
	for want, rule := range map[string]conf.AlertRule{
		"java runs on Java workers, which do not report backpressure": {Topology: "java", Metric: "backpressure"},
		`shop has no component "stroe"`:                               {Topology: "shop", Component: "stroe", Metric: "busy"},
		`no topology "shpo" is running`:                               {Topology: "shpo", Metric: "busy"},
		"shop does not report user:sold":                              {Topology: "shop", Metric: "user:sold"},
	} {
		rule.Name = "r"
		// These watch something: one of two topologies, and one that is idle.
		e := RuleEvaluator{Rules: []conf.AlertRule{rule, {Name: "some", Metric: "backpressure"}, {Name: "idle", Topology: "shop", Metric: "latency.p99.ms"}}}
		var b BuiltinEvaluator
		var got string
		for minute := range int64(7) {
			e.Evaluate(readings, time.Unix(60*minute, 0))
			got += texts(b.EvaluateRuleData(e.Statuses(), time.Unix(60*minute, 0)))
		}
		if got != "the rule r has no data: "+want {
			t.Errorf("got %q, want %q", got, want)
		}
		if changes := b.EvaluateRuleData(nil, time.Unix(500, 0)); len(changes) != 1 || changes[0].State != Resolved {
			t.Errorf("without the rule: %v", changes)
		}
	}
}

func TestTheLastSupervisorIsMissed(t *testing.T) {
	var b BuiltinEvaluator
	var got []string
	for second, cluster := range slices.Concat(slices.Repeat([][2]int{{0, 0}}, 30), slices.Repeat([][2]int{{0, 1}}, 30), slices.Repeat([][2]int{{1, 1}}, 30)) {
		for _, a := range b.EvaluateSupervisors(cluster[0], cluster[1], time.Unix(int64(second), 0)) {
			got = append(got, fmt.Sprint(second, " ", a.State))
		}
	}
	if !slices.Equal(got, []string{"45 firing", "65 resolved"}) {
		t.Error(got)
	}
}
