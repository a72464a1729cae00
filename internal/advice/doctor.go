package advice

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
)

// Diagnose names what limits a topology.
func Diagnose(p *Picture) Report {
	// What is broken also looks slow, so a stage speaks only if those before it found nothing.
	var findings []Finding
	for _, stage := range [][]func() []Finding{
		{p.crashLoops},
		{p.silence},
		{p.stuckTasks, p.neverAcked},
		{p.busyBolts, p.atMaxRate},
		{p.syncMode},
		{p.pendingTooLow, p.slowSpouts},
	} {
		for _, check := range stage {
			findings = append(findings, check()...)
		}
		if len(findings) > 0 {
			break
		}
	}
	findings = append(findings, p.idleSpoutTasks()...)

	var emitted float64
	for _, s := range p.spouts() {
		emitted += s.sum(rate)
	}
	if len(findings) > 0 {
		return Report{fmt.Sprintf("%s takes in %s tuples a second. %s:", p.Name, figure(emitted), counted(len(findings), "finding")), findings}
	}
	summary := fmt.Sprintf("%s is healthy. It takes in %s tuples a second", p.Name, figure(emitted))
	if c := p.busiestBolt(); c != nil {
		summary += fmt.Sprintf(", and its busiest bolt, %q, works %s of the time", c.ID, percent(c.busiest().Busy))
	}
	return Report{summary + ".", []Finding{}}
}

func (p *Picture) busiestBolt() (most *Component) {
	for _, c := range p.bolts() {
		if most == nil || c.busiest().Busy > most.busiest().Busy {
			most = c
		}
	}
	return most
}

// loopsFrom is the number of crashes that make a loop.
const loopsFrom = 3

func (p *Picture) crashLoops() (findings []Finding) {
	cure := "Mend what the error names. Its whole text, and what came before, is in the logs."
	logs := commandLine("logs", p.Name)
	if len(p.Exits) >= loopsFrom {
		findings = append(findings, Finding{CrashLoop, "", "Workers keep ending", []string{
			fmt.Sprintf("At least %d have ended in five minutes.", len(p.Exits)), "The last: " + excerpt(p.Exits[len(p.Exits)-1]),
		}, cure + " Read them with: " + logs, ""})
	}
	for _, c := range p.Components {
		if slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.Restarts >= loopsFrom && (t.Restarted || t.Down > 0.5) }) {
			findings = append(findings, Finding{CrashLoop, c.ID, fmt.Sprintf("%q keeps crashing", c.ID), []string{
				fmt.Sprintf("Its tasks have restarted %.0f times, and were down %s of the time.",
					c.sum(func(t Task) float64 { return float64(t.Restarts) }), percent(c.mean(func(t Task) float64 { return t.Down }))),
				"Its last error: " + excerpt(c.LastError),
			}, cure + " Read them with: " + logs, ""})
		}
	}
	return findings
}

func (p *Picture) silence() []Finding {
	if p.Complete() {
		return nil
	}
	f := Finding{Kind: Silent, Title: "Some tasks report nothing", Cure: "If they have just started, ask again. Otherwise gale list says why they have no slot, and gale logs why they do not run."}
	for _, c := range p.Components {
		if len(c.Tasks) < max(min(c.Count, c.Executors), 1) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%q has %s assigned, of which %d were heard from.", c.ID, counted(c.Count, "task"), len(c.Tasks)))
		}
	}
	return []Finding{f}
}

func (p *Picture) stuckTasks() (findings []Finding) {
	for _, c := range p.bolts() {
		at := slices.IndexFunc(c.Tasks, func(t Task) bool { return t.Rate == 0 && t.Queued > 0 && t.Busy >= full })
		if at < 0 {
			continue
		}
		t := c.Tasks[at]
		evidence := []string{fmt.Sprintf("Task %d has been in one call for all of this time, with %s queued.", t.ID, counted(int(t.Queued), "tuple"))}
		if t.WaitsIn != "" {
			evidence = append(evidence, fmt.Sprintf("It waits in %s.", t.WaitsIn))
		}
		findings = append(findings, Finding{Stuck, c.ID, fmt.Sprintf("%q is stuck", c.ID), evidence,
			fmt.Sprintf("Give that call a time-out, or mend what it waits for. See its errors and its stack with: gale get-errors %[1]s; gale profile %[1]s stacks", p.Name), ""})
	}
	return findings
}

func (p *Picture) timeOuts() (n float64) {
	for _, s := range p.spouts() {
		n += s.sum(timedOut)
	}
	return n
}

func (p *Picture) timeout() float64 { return float64(conf.TopologyMessageTimeoutSecs.Get(p.Conf)) }

// neverAcked leaves out a bolt that is merely behind with what it keeps.
func (p *Picture) neverAcked() (findings []Finding) {
	for _, c := range p.bolts() {
		late := c.saturated() && !slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.Queued == 0 })
		if p.timeOuts() > 0 && !late && slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.Overdue > 0 }) {
			findings = append(findings, Finding{NeverAcked, c.ID, fmt.Sprintf("%q keeps tuples and does not ack them", c.ID), []string{
				fmt.Sprintf("It holds %.0f tuples, some for longer than the time-out of %s.", c.sum(func(t Task) float64 { return float64(t.Unacked) }), duration(p.timeout())),
				fmt.Sprintf("%.0f trees have timed out.", p.timeOuts()),
			}, fmt.Sprintf("Ack or fail each tuple on every path through its code. If it holds them on purpose, raise %s.", conf.TopologyMessageTimeoutSecs.Name), ""})
		}
	}
	return findings
}

func (p *Picture) syncMode() []Finding {
	if p.ConfirmWait < 0.6 || !slices.ContainsFunc(p.spouts(), func(s *Component) bool { return s.mean(heldBack) > 0.25 }) {
		return nil
	}
	return []Finding{{SyncMode, "", "Sync mode limits the topology", []string{
		fmt.Sprintf("Between two workers, batches wait for a confirmation %s of the time.", percent(min(p.ConfirmWait, 1))),
		"The spouts are held back, and no bolt is fully busy.",
	}, "Turn it off, if the topology is acked or exactly-once: those recover from a broken connection anyway.", p.reconfigure(conf.NettySyncMode.Name, false)}}
}
