package advice

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

const (
	// A bolt grows when its input would keep it [full], and shrinks below slack. Between the two it stays.
	scaleDownThreshold = 0.4
	// A bolt shrinks only after calmWindows in a row, since a pause in the input is no reason.
	scaleDownAfterIntervals = 2
	// A step that has brought less than leastGain is undone, and not tried again for barredWindows.
	minGain, cooldownIntervals = 1.1, 60
)

// Scaler decides on the size of one topology, window by window.
type Scaler struct {
	underused map[string]int
	// cooldown counts down the windows in which a bolt must not grow.
	cooldown map[string]int
	// lastScaleUps are the bolts that have just grown, as they were before.
	lastScaleUps  map[string]scaleUp
	workersBefore int
}

type scaleUp struct {
	tasks int
	rate  float64
}

// didNotHelp asks of a small step only half of what its tasks could bring, and nothing of one that was not carried out.
func (t scaleUp) didNotHelp(c *Component) bool {
	gain := min(minGain, (1+float64(c.Count)/float64(t.tasks))/2)
	return c.Count > t.tasks && c.saturated() && c.sum(rate) < gain*t.rate
}

// Step is a change of size.
type Step struct {
	Tasks   map[string]int
	Workers int
	// DrainSecs is how long the spouts pause first, for the queues to empty.
	DrainSecs int
	Reason    string
}

// Next takes the picture of a window in which nothing was changed, and returns the step to take, if any.
func (s *Scaler) Next(snap *Snapshot) (Step, bool) {
	if !snap.Complete() || snap.broken() {
		return Step{}, false
	}
	if s.underused == nil {
		s.underused, s.cooldown = map[string]int{}, map[string]int{}
	}
	demands, known := snap.demands()
	step, reasons := Step{Tasks: map[string]int{}, Workers: snap.Workers}, []string(nil)
	lastScaleUps := s.lastScaleUps
	s.lastScaleUps = map[string]scaleUp{}
	for _, c := range snap.bolts() {
		if before, ok := lastScaleUps[c.ID]; ok && before.didNotHelp(c) {
			step.Tasks[c.ID], step.Workers, s.cooldown[c.ID] = before.tasks, s.workersBefore, cooldownIntervals
			reasons = append(reasons, fmt.Sprintf("%q was no quicker with %d tasks than with %d", c.ID, c.Count, before.tasks))
		}
	}
	if len(reasons) == 0 {
		// A step restarts every task, so all bolts are fitted once any must be.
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

// size returns the tasks that would suit c, and whether that is worth a step.
func (s *Scaler) size(snap *Snapshot, c *Component, demand float64, known bool) (tasks int, due bool) {
	cfg, coolingDown := snap.confOf(c), s.cooldown[c.ID] > 0
	s.cooldown[c.ID] = max(s.cooldown[c.ID]-1, 0)
	least := conf.AutoscaleMinTasks.Get(cfg)
	most := min(max(conf.AutoscaleMaxTasks.Get(cfg), least), snap.maxTasks(c))
	needed, load := min(max(tasksFor(c, demand), least), most), demand*c.secondsPerTuple()/float64(c.Count)
	backlog := !known || c.saturated() || slices.ContainsFunc(snap.spouts(), func(s *Component) bool {
		source, _ := s.source()
		return source.lagging()
	})
	s.underused[c.ID]++
	if load >= scaleDownThreshold || backlog {
		s.underused[c.ID] = 0
	}
	switch {
	case !c.divisible() || c.secondsPerTuple() == 0:
	case needed > c.Count && !coolingDown:
		return needed, load > saturationThreshold
	case needed < c.Count && !backlog:
		// The margin keeps noise from tipping a small bolt to and fro.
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
