package advice

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/topologyhealth"
)

func (snap *Snapshot) busyBolts() (findings []Finding) {
	demands, known := snap.demands()
	for _, c := range snap.bolts() {
		switch {
		case !c.saturated():
		case c.ID == model.AckerID:
			findings = append(findings, snap.fewAckers(c))
		case c.skewed():
			findings = append(findings, snap.skew(c))
		default:
			findings = append(findings, snap.slowBolt(c, demands[c], known))
		}
	}
	return findings
}

func (c *Component) describeLoad() string {
	return fmt.Sprintf("With %s it executes %s tuples a second, at %s each, and works %s of the time.",
		topologyhealth.Plural(len(c.Tasks), "task"), formatNumber(c.sum(rate)), formatSeconds(c.secondsPerTuple()), percent(c.mean(busy)))
}

func (snap *Snapshot) slowBolt(c *Component, demand float64, known bool) Finding {
	f := Finding{Kind: SlowBolt, Subject: c.ID, Title: fmt.Sprintf("%q is the bottleneck", c.ID), Evidence: []string{c.describeLoad()}}
	waiting, sampled := c.waiting()
	switch {
	case sampled && waiting >= 0.7:
		f.Kind = Waiting
		f.Title = fmt.Sprintf("%q waits for an outside system", c.ID)
		waiter := c.Tasks[slices.IndexFunc(c.Tasks, func(t Task) bool { return t.WaitingSamples > 0 })]
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was waiting, in %s.", percent(waiting), waiter.WaitsIn))
	case sampled && waiting > 0.5:
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was waiting, and for the rest computing.", percent(waiting)))
	case sampled || snap.native() && c.secondsPerTuple() > 0 && c.secondsPerTuple() < 5e-6:
		f.Kind, f.Title = CPUBound, fmt.Sprintf("%q is bound by the CPU", c.ID)
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of that it was computing.", percent(1-waiting)))
	}
	if !c.divisible() {
		f.Remedy = "Its grouping gives more tasks no less to do. Put a bolt before it that aggregates, under another grouping."
		return f
	}
	needed := tasksFor(c, demand)
	switch {
	case !known || c.secondsPerTuple() == 0:
		needed = max(needed, 2*len(c.Tasks))
		f.Remedy = fmt.Sprintf("The spouts do not say how much waits for them. %d tasks take at least twice the present rate.", needed)
	case needed <= len(c.Tasks):
		needed = len(c.Tasks) + 1
		f.Remedy = fmt.Sprintf("It is working off a backlog, and will keep up after that. %d tasks get there sooner.", needed)
	default:
		f.Remedy = fmt.Sprintf("It needs %d tasks for the %s tuples a second that come.", needed, formatNumber(demand))
	}
	if f.Kind == Waiting {
		f.Remedy += fmt.Sprintf(" If that system cannot bear more, batch the calls, or declare its limit as %s.", conf.MaxRate.Name)
	}
	var workers int
	if f.Kind == CPUBound && needed > snap.Workers*snap.Cores {
		workers = (needed + snap.Cores - 1) / snap.Cores
		f.Remedy += fmt.Sprintf(" Its workers have %s each, so it also takes %d of them, on hosts of their own.", topologyhealth.Plural(snap.Cores, "core"), workers)
	}
	snap.recommendTasks(&f, c, needed, workers)
	return f
}

// recommendTasks adds to a finding the command that gives c this many tasks, or the reason why there is none. A JVM's
// tasks are fixed, and a rebalance can only spread them over more executors.
func (snap *Snapshot) recommendTasks(f *Finding, c *Component, tasks, workers int) {
	pair := fmt.Sprint(c.ID, "=", tasks)
	switch {
	case tasks > snap.maxTasks(c):
		f.Remedy += fmt.Sprintf(" But %s allows it only %d, so see first whether its code is right with more.", conf.TopologyMaxTaskParallelism.Name, snap.maxTasks(c))
	case snap.native() && workers > 0:
		f.Command = commandLine("scale", snap.Name, pair, "-n", strconv.Itoa(workers))
	case snap.native():
		f.Command = commandLine("scale", snap.Name, pair)
	case tasks <= c.Count:
		f.Command = commandLine("rebalance", snap.Name, "-e", pair)
	default:
		f.Remedy += fmt.Sprintf(" It has only %s, and a JVM's tasks are fixed: submit it again with more.", topologyhealth.Plural(c.Count, "task"))
	}
}

func (snap *Snapshot) fewAckers(c *Component) Finding {
	needed := max(int(math.Ceil(2*c.sum(busy)/targetUtilization)), len(c.Tasks)+1)
	f := Finding{FewAckers, c.ID, "The ackers are the bottleneck", []string{c.describeLoad()}, fmt.Sprintf("Give it %d ackers, by %s.", needed, conf.TopologyAckerExecutors.Name), ""}
	snap.recommendTasks(&f, c, needed, 0)
	return f
}

// skewed reports whether one task of a fields grouping has far more to do than the others.
func (c *Component) skewed() bool {
	most := c.busiest()
	keyed := slices.ContainsFunc(c.Inputs, func(in model.Input) bool { return in.Grouping.Kind == model.Fields })
	others := float64(len(c.Tasks) - 1)
	return keyed && others > 0 && c.divisible() && (c.sum(busy)-most.Busy)/others < 0.6*most.Busy
}

func (snap *Snapshot) skew(c *Component) Finding {
	most := c.busiest()
	inputShare := c.inputShare(most)
	f := Finding{Kind: Skew, Subject: c.ID, Title: fmt.Sprintf("The keys of %q are skewed", c.ID), Evidence: []string{
		fmt.Sprintf("Task %d gets %s of its tuples and works %s of the time; the others work %s.",
			most.ID, percent(inputShare), percent(most.Busy), percent((c.sum(busy)-most.Busy)/float64(len(c.Tasks)-1))),
	}}
	for _, key := range most.HotKeys {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The key %q is %s of that task's tuples, and %s of all.", key.Key, percent(key.Share), percent(key.Share*inputShare)))
	}
	if !snap.native() || len(most.HotKeys) > 0 && most.HotKeys[0].Share >= 0.5 {
		f.Remedy = "More tasks do not split a key. Aggregate in two stages: first under a partial key or a local shuffle, then under this grouping."
		return f
	}
	// Twice as many tasks plus one regroups the keys. With exactly twice as many, keys that collide now would often
	// collide again.
	f.Remedy = "No single key is to blame, so more tasks will part them."
	snap.recommendTasks(&f, c, 2*c.Count+1, 0)
	return f
}

func (snap *Snapshot) atMaxRate() (findings []Finding) {
	for _, c := range snap.Components {
		// A spout waits for its rate limit after each tuple, even if it has no more input. So the rate must be near the
		// limit too.
		limit := conf.MaxRate.Get(c.Conf)
		if !c.saturated() && c.mean(throttled) > 0 && c.sum(rate) >= 0.9*limit {
			findings = append(findings, Finding{AtMaxRate, c.ID, fmt.Sprintf("%q runs at the rate that it declares", c.ID), []string{
				fmt.Sprintf("It is held to %s tuples a second, and waits %s of the time for that.", formatNumber(limit), percent(c.mean(throttled))),
			}, fmt.Sprintf("If its outside system can bear more, raise its %s.", conf.MaxRate.Name), ""})
		}
	}
	return findings
}
