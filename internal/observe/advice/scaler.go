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
	slack = 0.4
	// A bolt shrinks only after calmWindows in a row, since a pause in the input is no reason.
	calmWindows = 2
	// A step that has brought less than leastGain is undone, and not tried again for barredWindows.
	leastGain, barredWindows = 1.1, 60
)

// Scaler decides on the size of one topology, window by window.
type Scaler struct {
	calm map[string]int
	// barred counts down the windows in which a bolt must not grow.
	barred map[string]int
	// trials are the bolts that have just grown, as they were before.
	trials        map[string]trial
	workersBefore int
}

type trial struct {
	tasks int
	rate  float64
}

// futile asks of a small step only half of what its tasks could bring, and nothing of one that was not carried out.
func (t trial) futile(c *Component) bool {
	gain := min(leastGain, (1+float64(c.Count)/float64(t.tasks))/2)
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
func (s *Scaler) Next(p *Snapshot) (Step, bool) {
	if !p.Complete() || p.broken() {
		return Step{}, false
	}
	if s.calm == nil {
		s.calm, s.barred = map[string]int{}, map[string]int{}
	}
	demands, known := p.demands()
	step, reasons := Step{Tasks: map[string]int{}, Workers: p.Workers}, []string(nil)
	trials := s.trials
	s.trials = map[string]trial{}
	for _, c := range p.bolts() {
		if before, ok := trials[c.ID]; ok && before.futile(c) {
			step.Tasks[c.ID], step.Workers, s.barred[c.ID] = before.tasks, s.workersBefore, barredWindows
			reasons = append(reasons, fmt.Sprintf("%q was no quicker with %d tasks than with %d", c.ID, c.Count, before.tasks))
		}
	}
	if len(reasons) == 0 {
		// A step restarts every task, so all bolts are fitted once any must be.
		sizes, due := map[*Component]int{}, false
		for _, c := range p.bolts() {
			var must bool
			sizes[c], must = s.size(p, c, demands[c], known)
			due = due || must
		}
		for _, c := range p.bolts() {
			if tasks := sizes[c]; due && tasks != c.Count {
				step.Tasks[c.ID] = tasks
				reasons = append(reasons, fmt.Sprintf("%q goes from %d to %d tasks, for %s tuples a second at %s each", c.ID, c.Count, tasks, figure(demands[c]), duration(c.cost())))
				if tasks > c.Count && c.saturated() {
					s.trials[c.ID] = trial{c.Count, c.sum(rate)}
				}
			}
		}
		if most, ok := conf.AutoscaleMaxWorkers.Lookup(p.Conf); ok {
			step.Workers = max(min(p.workersFor(demands), most), conf.TopologyWorkers.Get(p.Conf))
		}
		s.workersBefore = p.Workers
	}
	for id := range step.Tasks {
		delete(s.calm, id)
	}
	step.Reason, step.DrainSecs = strings.Join(reasons, "; "), p.drainSecs()
	return step, len(reasons) > 0
}

// size returns the tasks that would suit c, and whether that is worth a step.
func (s *Scaler) size(p *Snapshot, c *Component, demand float64, known bool) (tasks int, due bool) {
	cfg, barred := p.confOf(c), s.barred[c.ID] > 0
	s.barred[c.ID] = max(s.barred[c.ID]-1, 0)
	least := conf.AutoscaleMinTasks.Get(cfg)
	most := min(max(conf.AutoscaleMaxTasks.Get(cfg), least), p.mostTasks(c))
	needed, load := min(max(tasksFor(c, demand), least), most), demand*c.cost()/float64(c.Count)
	backlog := !known || c.saturated() || slices.ContainsFunc(p.spouts(), func(s *Component) bool {
		source, _ := s.source()
		return source.lagging()
	})
	s.calm[c.ID]++
	if load >= slack || backlog {
		s.calm[c.ID] = 0
	}
	switch {
	case !c.divisible() || c.cost() == 0:
	case needed > c.Count && !barred:
		return needed, load > full
	case needed < c.Count && !backlog:
		// The margin keeps noise from tipping a small bolt to and fro.
		return needed, s.calm[c.ID] >= calmWindows && tasksFor(c, 1.2*demand) < c.Count
	}
	return c.Count, false
}

func (p *Snapshot) drainSecs() int {
	var total float64
	for _, c := range p.bolts() {
		var longest float64
		for _, t := range c.Tasks {
			longest = max(longest, float64(t.Queued)*c.cost())
		}
		total += longest
	}
	return int(math.Ceil(min(total, p.timeout())))
}
