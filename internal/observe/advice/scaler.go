package advice

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

const (
	// A bolt gains tasks when its demand would keep it busier than saturationThreshold, and loses tasks below
	// scaleDownThreshold. Between the two, nothing changes.
	scaleDownThreshold = 0.4
	// A bolt loses tasks only after being underused for this many intervals in a row, so that a pause in the input does
	// not shrink it.
	scaleDownAfterIntervals = 2
	// A scale-up that raises throughput by a factor of less than minGain is undone, and not tried again for
	// cooldownIntervals.
	minGain, cooldownIntervals = 1.1, 60
)

// Scaler makes the autoscaling decisions for one topology, one interval at a time.
type Scaler struct {
	underused map[string]int
	// cooldown counts down, by bolt, the intervals in which it must not gain tasks.
	cooldown map[string]int
	// lastScaleUps holds the bolts that the last step has grown, with their size and rate before it.
	lastScaleUps  map[string]scaleUp
	workersBefore int
}

type scaleUp struct {
	tasks int
	rate  float64
}

// didNotHelp reports whether a bolt is still saturated after a scale-up, and has gained too little throughput. If the
// step added under 20% more tasks, half of that percentage is enough. A step that was not carried out never counts as
// failed.
func (t scaleUp) didNotHelp(c *Component) bool {
	gain := min(minGain, (1+float64(c.Count)/float64(t.tasks))/2)
	return c.Count > t.tasks && c.saturated() && c.sum(rate) < gain*t.rate
}

// Step is a change to a topology's numbers of tasks and workers.
type Step struct {
	Tasks   map[string]int
	Workers int
	// DrainSecs is how long the spouts pause first, so that the queues empty.
	DrainSecs int
	Reason    string
}

// Next takes the snapshot of an interval in which the topology was not changed, and returns the step to take, if any.
func (s *Scaler) Next(snap *Snapshot) (Step, bool) {
	if !snap.Complete() || snap.broken() {
		return Step{}, false
	}
	if s.underused == nil {
		s.underused, s.cooldown = map[string]int{}, map[string]int{}
	}
	demands, known := snap.demands()
	step := Step{Tasks: map[string]int{}, Workers: snap.Workers}
	var reasons []string
	lastScaleUps := s.lastScaleUps
	s.lastScaleUps = map[string]scaleUp{}
	for _, c := range snap.bolts() {
		if before, ok := lastScaleUps[c.ID]; ok && before.didNotHelp(c) {
			step.Tasks[c.ID] = before.tasks
			step.Workers = s.workersBefore
			s.cooldown[c.ID] = cooldownIntervals
			reasons = append(reasons, fmt.Sprintf("%q was no quicker with %d tasks than with %d", c.ID, c.Count, before.tasks))
		}
	}
	if len(reasons) == 0 {
		// A step restarts every task, so once any bolt must be resized, all of them are.
		sizes, due := map[*Component]int{}, false
		for _, c := range snap.bolts() {
			var must bool
			sizes[c], must = s.size(snap, c, demands[c], known)
			due = due || must
		}
		for _, c := range snap.bolts() {
			if tasks := sizes[c]; due && tasks != c.Count {
				step.Tasks[c.ID] = tasks
				reasons = append(reasons, fmt.Sprintf("%q goes from %d to %d tasks, for %s tuples a second at %s each", c.ID, c.Count, tasks, formatNumber(demands[c]), formatSeconds(c.secondsPerTuple())))
				if tasks > c.Count && c.saturated() {
					s.lastScaleUps[c.ID] = scaleUp{c.Count, c.sum(rate)}
				}
			}
		}
		if most, ok := conf.AutoscaleMaxWorkers.Lookup(snap.Conf); ok {
			step.Workers = max(min(snap.workersFor(demands), most), conf.TopologyWorkers.Get(snap.Conf))
		}
		s.workersBefore = snap.Workers
	}
	for id := range step.Tasks {
		delete(s.underused, id)
	}
	step.Reason, step.DrainSecs = strings.Join(reasons, "; "), snap.drainSecs()
	return step, len(reasons) > 0
}

// size returns the number of tasks that would suit c, and whether the difference justifies a step.
func (s *Scaler) size(snap *Snapshot, c *Component, demand float64, known bool) (tasks int, due bool) {
	cfg, coolingDown := snap.confOf(c), s.cooldown[c.ID] > 0
	s.cooldown[c.ID] = max(s.cooldown[c.ID]-1, 0)
	least := conf.AutoscaleMinTasks.Get(cfg)
	most := min(max(conf.AutoscaleMaxTasks.Get(cfg), least), snap.maxTasks(c))
	needed := min(max(tasksFor(c, demand), least), most)
	load := demand * c.secondsPerTuple() / float64(c.Count)
	backlog := !known || c.saturated() || slices.ContainsFunc(snap.spouts(), func(s *Component) bool {
		source, _ := s.source()
		return source.lagging()
	})
	s.underused[c.ID]++
	if load >= scaleDownThreshold || backlog {
		s.underused[c.ID] = 0
	}
	switch {
	case !c.divisible() || c.mayHaveUnmovableState() || c.secondsPerTuple() == 0:
	case needed > c.Count && !coolingDown:
		return needed, load > saturationThreshold
	case needed < c.Count && !backlog:
		// The margin of 20% keeps noise from making a small bolt flap between two sizes.
		return needed, s.underused[c.ID] >= scaleDownAfterIntervals && tasksFor(c, 1.2*demand) < c.Count
	}
	return c.Count, false
}

func (snap *Snapshot) drainSecs() int {
	var total float64
	for _, c := range snap.bolts() {
		var longest float64
		for _, t := range c.Tasks {
			longest = max(longest, float64(t.Queued)*c.secondsPerTuple())
		}
		total += longest
	}
	return int(math.Ceil(min(total, snap.timeout())))
}

// mayHaveUnmovableState reports whether a Java bolt depends on which of its tasks gets a tuple. It may then keep state
// by key, which gale cannot see and so cannot give to other tasks.
func (c *Component) mayHaveUnmovableState() bool {
	anyTask := []model.GroupingKind{model.Shuffle, model.None, model.LocalOrShuffle, model.LocalFirst}
	return c.Kind == model.Java && slices.ContainsFunc(c.Inputs, func(in model.Input) bool { return !slices.Contains(anyTask, in.Grouping.Kind) })
}
