package advice

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

func (p *Snapshot) busyBolts() (findings []Finding) {
	demands, known := p.demands()
	for _, c := range p.bolts() {
		switch {
		case !c.saturated():
		case c.ID == model.AckerID:
			findings = append(findings, p.fewAckers(c))
		case c.skewed():
			findings = append(findings, p.skew(c))
		default:
			findings = append(findings, p.slowBolt(c, demands[c], known))
		}
	}
	return findings
}

func (c *Component) load() string {
	return fmt.Sprintf("With %s it executes %s tuples a second, at %s each, and works %s of the time.",
		counted(len(c.Tasks), "task"), figure(c.sum(rate)), duration(c.cost()), percent(c.mean(busy)))
}

func (p *Snapshot) slowBolt(c *Component, demand float64, known bool) Finding {
	f := Finding{Kind: SlowBolt, Subject: c.ID, Title: fmt.Sprintf("%q is the bottleneck", c.ID), Evidence: []string{c.load()}}
	waiting, looked := c.waiting()
	switch {
	case looked && waiting >= 0.7:
		f.Kind, f.Title = Waiting, fmt.Sprintf("%q waits for an outside system", c.ID)
		waiter := c.Tasks[slices.IndexFunc(c.Tasks, func(t Task) bool { return t.WaitingSamples > 0 })]
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was waiting, in %s.", percent(waiting), waiter.WaitsIn))
	case looked && waiting > 0.5:
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was waiting, and for the rest computing.", percent(waiting)))
	case looked || p.native() && c.cost() > 0 && c.cost() < 5e-6:
		f.Kind, f.Title = CPUBound, fmt.Sprintf("%q is bound by the CPU", c.ID)
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was computing.", percent(1-waiting)))
	}
	if !c.divisible() {
		f.Remedy = "Its grouping gives more tasks no less to do. Put a bolt before it that aggregates, under another grouping."
		return f
	}
	needed := tasksFor(c, demand)
	switch {
	case !known || c.cost() == 0:
		needed = max(needed, 2*len(c.Tasks))
		f.Remedy = fmt.Sprintf("The spouts do not say how much waits for them. %d tasks take at least twice the present rate.", needed)
	case needed <= len(c.Tasks):
		needed = len(c.Tasks) + 1
		f.Remedy = fmt.Sprintf("It is working off a backlog, and will keep up after that. %d tasks get there sooner.", needed)
	default:
		f.Remedy = fmt.Sprintf("It needs %d tasks for the %s tuples a second that come.", needed, figure(demand))
	}
	if f.Kind == Waiting {
		f.Remedy += fmt.Sprintf(" If that system cannot bear more, batch the calls, or declare its limit as %s.", conf.MaxRate.Name)
	}
	var workers int
	if f.Kind == CPUBound && needed > p.Workers*p.Cores {
		workers = (needed + p.Cores - 1) / p.Cores
		f.Remedy += fmt.Sprintf(" Its workers have %s each, so it also takes %d of them, on hosts of their own.", counted(p.Cores, "core"), workers)
	}
	p.prescribe(&f, c, needed, workers)
	return f
}

// prescribe gives c so many tasks. A JVM can only spread those that it has over more threads.
func (p *Snapshot) prescribe(f *Finding, c *Component, tasks, workers int) {
	pair := fmt.Sprint(c.ID, "=", tasks)
	switch {
	case tasks > p.mostTasks(c):
		f.Remedy += fmt.Sprintf(" But %s allows it only %d, so see first whether its code is right with more.", conf.TopologyMaxTaskParallelism.Name, p.mostTasks(c))
	case p.native() && workers > 0:
		f.Command = commandLine("scale", p.Name, pair, "-n", strconv.Itoa(workers))
	case p.native():
		f.Command = commandLine("scale", p.Name, pair)
	case tasks <= c.Count:
		f.Command = commandLine("rebalance", p.Name, "-e", pair)
	default:
		f.Remedy += fmt.Sprintf(" It has only %s, and a JVM's tasks are fixed: submit it again with more.", counted(c.Count, "task"))
	}
}

func (p *Snapshot) fewAckers(c *Component) Finding {
	needed := max(int(math.Ceil(2*c.sum(busy)/comfortable)), len(c.Tasks)+1)
	f := Finding{FewAckers, c.ID, "The ackers are the bottleneck", []string{c.load()}, fmt.Sprintf("Give it %d ackers, by %s.", needed, conf.TopologyAckerExecutors.Name), ""}
	p.prescribe(&f, c, needed, 0)
	return f
}

// skewed reports whether one task of a fields grouping has far more to do than the others.
func (c *Component) skewed() bool {
	most, keyed := c.busiest(), slices.ContainsFunc(c.Inputs, func(in model.Input) bool { return in.Grouping.Kind == model.Fields })
	others := float64(len(c.Tasks) - 1)
	return keyed && others > 0 && c.divisible() && (c.sum(busy)-most.Busy)/others < 0.6*most.Busy
}

func (p *Snapshot) skew(c *Component) Finding {
	most := c.busiest()
	portion := c.portion(most)
	f := Finding{Kind: Skew, Subject: c.ID, Title: fmt.Sprintf("The keys of %q are skewed", c.ID), Evidence: []string{
		fmt.Sprintf("Task %d gets %s of its tuples and works %s of the time; the others work %s.",
			most.ID, percent(portion), percent(most.Busy), percent((c.sum(busy)-most.Busy)/float64(len(c.Tasks)-1))),
	}}
	for _, key := range most.HotKeys {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The key %q is %s of that task's tuples, and %s of all.", key.Key, percent(key.Share), percent(key.Share*portion)))
	}
	if !p.native() || len(most.HotKeys) > 0 && most.HotKeys[0].Share >= 0.5 {
		f.Remedy = "More tasks do not split a key. Aggregate in two stages: first under a partial key or a local shuffle, then under this grouping."
		return f
	}
	// An odd number does not keep together the keys that the present one does.
	f.Remedy = "No single key is to blame, so more tasks will part them."
	p.prescribe(&f, c, 2*c.Count+1, 0)
	return f
}

func (p *Snapshot) atMaxRate() (findings []Finding) {
	for _, c := range p.Components {
		// Before it can look for input, a spout waits out the gap after each tuple. So that alone says nothing.
		limit := conf.MaxRate.Get(c.Conf)
		if !c.saturated() && c.mean(throttled) > 0 && c.sum(rate) >= 0.9*limit {
			findings = append(findings, Finding{AtMaxRate, c.ID, fmt.Sprintf("%q runs at the rate that it declares", c.ID), []string{
				fmt.Sprintf("It is held to %s tuples a second, and waits %s of the time for that.", figure(limit), percent(c.mean(throttled))),
			}, fmt.Sprintf("If its outside system can bear more, raise its %s.", conf.MaxRate.Name), ""})
		}
	}
	return findings
}
