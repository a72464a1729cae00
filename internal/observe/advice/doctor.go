package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
)

// Diagnose reports a topology's health problems, and then its bottlenecks. It is the logic of gale doctor NAME.
func Diagnose(snap *Snapshot) Report {
	findings := snap.problems()
	// A broken topology also looks slow, so a stage of checks runs only if the earlier stages found nothing.
	stages := [][]func() []Finding{{snap.neverAcked}}
	if !snap.broken() {
		stages = [][]func() []Finding{
			{snap.silentTasks},
			{snap.longCalls, snap.neverAcked},
			{snap.busyBolts, snap.atMaxRate},
			{snap.syncMode},
			{snap.pendingTooLow, snap.slowSpouts},
		}
	}
	for _, stage := range stages {
		before := len(findings)
		for _, check := range stage {
			findings = append(findings, check()...)
		}
		if len(findings) > before {
			break
		}
	}
	if !snap.broken() {
		findings = append(findings, snap.idleSpoutTasks()...)
	}
	return Report{Level: snap.Condition.Level, Summary: snap.summary(len(findings)), Findings: findings}
}

func (snap *Snapshot) summary(findings int) string {
	var emitted float64
	for _, s := range snap.spouts() {
		emitted += s.sum(rate)
	}
	switch level := snap.Condition.Level; {
	case snap.broken():
		return fmt.Sprintf("The condition of %s is %s. %s:", snap.Name, level, topologyhealth.Plural(findings, "finding"))
	case level != gale.OK:
		return fmt.Sprintf("The condition of %s is %s. It takes in %s tuples a second. %s:", snap.Name, level, formatNumber(emitted), topologyhealth.Plural(findings, "finding"))
	case findings > 0:
		return fmt.Sprintf("%s takes in %s tuples a second. %s:", snap.Name, formatNumber(emitted), topologyhealth.Plural(findings, "finding"))
	case snap.Condition.Activity == gale.Finished:
		return snap.Name + " is healthy. Its input has ended, and is worked off."
	case snap.Condition.Activity == gale.Idle && !snap.native():
		return fmt.Sprintf("%[1]s has no problem that its workers tell of, and they have counted no tuple lately. They count only one in 20, "+
			"so if it should have input, look for a call that hangs: gale profile %[1]s stacks", snap.Name)
	case snap.Condition.Activity == gale.Idle:
		return snap.Name + " is healthy, and idle: no input waits."
	}
	summary := fmt.Sprintf("%s is healthy. It takes in %s tuples a second", snap.Name, formatNumber(emitted))
	if c := snap.busiestBolt(); c != nil && !model.IsSystem(c.ID) {
		summary += fmt.Sprintf(", and its busiest bolt, %q, works %s of the time", c.ID, percent(c.busiest().Busy))
	}
	return summary + "."
}

// broken reports whether the topology has a problem that makes its load metrics meaningless.
func (snap *Snapshot) broken() bool {
	return slices.ContainsFunc(snap.Condition.Problems, func(problem gale.Problem) bool {
		return problem.Level.Severity() > gale.Warning.Severity() || slices.Contains([]string{topologyhealth.Starting, topologyhealth.Stuck, topologyhealth.Stalled}, problem.Kind)
	})
}

func (snap *Snapshot) problems() []Finding {
	findings := []Finding{}
	for _, problem := range snap.Condition.Problems {
		f := Finding{Kind: Kind(problem.Kind), Subject: problem.Component, Title: fmt.Sprintf("%s: %s", problem.Level, problem.Text), Evidence: []string{}, Remedy: problem.Remedy}
		if detail := strings.TrimSpace(problem.Detail); strings.Contains(detail, "\n") {
			f.Evidence = append(f.Evidence, detail)
		}
		findings = append(findings, f)
	}
	return findings
}

func (snap *Snapshot) busiestBolt() (most *Component) {
	for _, c := range snap.bolts() {
		if most == nil || c.busiest().Busy > most.busiest().Busy {
			most = c
		}
	}
	return most
}

func (snap *Snapshot) silentTasks() []Finding {
	if snap.Complete() {
		return nil
	}
	f := Finding{Kind: Silent, Title: "Some tasks report nothing", Remedy: "If they have just started, ask again. Otherwise gale list says why they have no slot, and gale logs why they do not run."}
	for _, c := range snap.Components {
		if len(c.Tasks) < max(min(c.Count, c.Executors), 1) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%q has %s assigned, of which %d were heard from.", c.ID, topologyhealth.Plural(c.Count, "task"), len(c.Tasks)))
		}
	}
	return []Finding{f}
}

// longCalls finds the bolts that spent the whole interval in one call, so that they are not sized by it. The message
// time-out may allow such a call.
func (snap *Snapshot) longCalls() (findings []Finding) {
	for _, c := range snap.bolts() {
		at := slices.IndexFunc(c.Tasks, func(t Task) bool { return t.Rate == 0 && t.Busy >= saturationThreshold })
		if at < 0 {
			continue
		}
		t := c.Tasks[at]
		evidence := []string{fmt.Sprintf("Task %d has worked for all of this time and finished no tuple, with %s queued.", t.ID, topologyhealth.Plural(int(t.Queued), "tuple"))}
		if t.WaitsIn != "" {
			evidence = append(evidence, fmt.Sprintf("It waits in %s.", t.WaitsIn))
		}
		findings = append(findings, Finding{LongCall, c.ID, fmt.Sprintf("%q is in one long call", c.ID), evidence,
			fmt.Sprintf("If its calls take that long, watch for longer with --watch. Otherwise see its stack with: gale profile %s stacks", snap.Name), ""})
	}
	return findings
}

func (snap *Snapshot) timeOuts() (n float64) {
	for _, s := range snap.spouts() {
		n += s.sum(timedOut)
	}
	return n
}

func (snap *Snapshot) timeout() float64 {
	return float64(conf.TopologyMessageTimeoutSecs.Get(snap.Conf))
}

// neverAcked finds the bolts that keep tuples until they time out. It skips a bolt that is merely overloaded.
func (snap *Snapshot) neverAcked() (findings []Finding) {
	for _, c := range snap.bolts() {
		late := c.saturated() && !slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.Queued == 0 })
		if snap.timeOuts() > 0 && !late && slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.Overdue > 0 }) {
			findings = append(findings, Finding{NeverAcked, c.ID, fmt.Sprintf("%q keeps tuples and does not ack them", c.ID), []string{
				fmt.Sprintf("It holds %.0f tuples, some for longer than the time-out of %s.", c.sum(func(t Task) float64 { return float64(t.Unacked) }), formatSeconds(snap.timeout())),
				fmt.Sprintf("%.0f trees have timed out.", snap.timeOuts()),
			}, fmt.Sprintf("Ack or fail each tuple on every path through its code. If it holds them on purpose, raise %s.", conf.TopologyMessageTimeoutSecs.Name), ""})
		}
	}
	return findings
}

func (snap *Snapshot) syncMode() []Finding {
	if snap.ConfirmWait < 0.6 || !slices.ContainsFunc(snap.spouts(), func(s *Component) bool { return s.mean(heldBack) > 0.25 }) {
		return nil
	}
	return []Finding{{SyncMode, "", "Sync mode limits the topology", []string{
		fmt.Sprintf("Between two workers, batches wait for a confirmation %s of the time.", percent(min(snap.ConfirmWait, 1))),
		"The spouts are held back, and no bolt is fully busy.",
	}, "Turn it off, if the topology is acked or exactly-once: those recover from a broken connection anyway.", snap.reconfigure(conf.NettySyncMode.Name, false)}}
}
