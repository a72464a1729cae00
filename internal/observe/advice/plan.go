package advice

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/topologyhealth"
)

// These apply where nothing is measured. The rates, in tuples a second for each task, are JStorm's rules of thumb.
const (
	assumedSpoutRate, assumedBoltRate = 500, 2000
	assumedTasksPerWorker             = 16
)

// Plan is the size that a topology needs for a rate.
type Plan struct {
	// Rate is the total rate of the spouts: the target, or less if a component's gale.max.rate does not allow it.
	Rate       float64  `json:"rate"`
	Components []Size   `json:"components"`
	Workers    int      `json:"workers"`
	Notes      []string `json:"notes"`
	// Command applies the plan to a running topology, if there is anything to change.
	Command string `json:"command,omitempty"`
}

// Size is one component's part of a plan.
type Size struct {
	ID   string  `json:"id"`
	Rate float64 `json:"rate"`
	// CostMicros is the time that a tuple takes, or 0 if that is not measured.
	CostMicros float64 `json:"costMicros"`
	Present    int     `json:"present"`
	Tasks      int     `json:"tasks"`
}

// PlanFor sizes a topology for a rate at its spouts.
func PlanFor(snap *Snapshot, target float64) Plan {
	demands := snap.propagate(snap.spread(target))
	limiting, factor := demands.respectLimits(snap)
	result := Plan{Rate: target * factor, Notes: []string{}}
	note := func(format string, args ...any) { result.Notes = append(result.Notes, fmt.Sprintf(format, args...)) }
	if limiting != nil {
		note("%q bears at most %s tuples a second, so the plan is for %s.", limiting.ID, formatNumber(conf.MaxRate.Get(limiting.Conf)), formatNumber(result.Rate))
	}
	var guessed, changes []string
	var total int
	for _, c := range snap.Components {
		if model.IsSystem(c.ID) {
			continue
		}
		size := Size{ID: c.ID, Rate: demands[c], CostMicros: c.secondsPerTuple() * 1e6, Present: c.Count, Tasks: c.Count}
		switch measured := c.sum(rate) > 0; {
		case c.Role == model.Spout && measured:
			// A spout keeps its size. Its time in Next is mostly spent waiting for input, so its cost per tuple is not
			// known.
		case c.Role == model.Spout:
			size.Tasks = wholeTasks(size.Rate / assumedSpoutRate)
			guessed = append(guessed, strconv.Quote(c.ID))
		case !c.divisible():
			if size.Rate*c.secondsPerTuple() > float64(len(c.Tasks)) || c.busiest().Busy*size.Rate > c.sum(rate) {
				note("%q cannot take that rate, and its grouping gives more tasks no less to do.", c.ID)
			}
		case measured:
			size.Tasks = tasksFor(c, size.Rate)
		default:
			size.Tasks = wholeTasks(size.Rate / assumedBoltRate)
			guessed = append(guessed, strconv.Quote(c.ID))
		}
		if source, known := c.source(); known && source.Partitions > 0 {
			size.Tasks = min(size.Tasks, source.Partitions)
		}
		if most := snap.maxTasks(c); size.Tasks > most {
			note("%q needs %d tasks, and %s allows it %d.", c.ID, size.Tasks, conf.TopologyMaxTaskParallelism.Name, most)
			size.Tasks = most
		}
		if most := c.busiest(); len(most.HotKeys) > 0 && most.HotKeys[0].Share*c.inputShare(most)*size.Rate*most.Busy > most.Rate {
			note("At that rate the key %q is more than one task of %q can take.", most.HotKeys[0].Key, c.ID)
		}
		if size.Tasks != size.Present {
			changes = append(changes, fmt.Sprint(c.ID, "=", size.Tasks))
		}
		result.Components = append(result.Components, size)
		total += size.Tasks
	}
	if len(guessed) > 0 {
		note("Nothing is measured of %s. They go by JStorm's rules of thumb: %d tuples a second for each spout task, and %d for each task that works in memory. "+
			"Go tasks are mostly far quicker, so run the topology and plan again.", strings.Join(guessed, ", "), assumedSpoutRate, assumedBoltRate)
	}
	result.Workers = snap.workersFor(demands)
	if snap.Cores == 0 {
		result.Workers = (total + assumedTasksPerWorker - 1) / assumedTasksPerWorker
		note("The workers are a guess of %d tasks each.", assumedTasksPerWorker)
	} else {
		note("Each worker is taken to have %s to itself.", topologyhealth.Plural(snap.Cores, "core"))
	}
	if result.Workers != snap.Workers {
		changes = append(changes, "-n", strconv.Itoa(result.Workers))
	}
	if snap.native() && len(changes) > 0 {
		result.Command = commandLine(append([]string{"scale", snap.Name}, changes...)...)
	}
	return result
}

// workersFor returns the number of workers whose cores suffice for the demands. Time in which bolts wait needs no core.
func (snap *Snapshot) workersFor(demands rates) int {
	var cores float64
	for _, c := range snap.bolts() {
		waiting, _ := c.waiting()
		cores += demands[c] * c.secondsPerTuple() * (1 - waiting)
	}
	return max(int(math.Ceil(min(cores/targetUtilization/float64(max(snap.Cores, 1)), model.MaxTasks))), 1)
}

func (p Plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "For %s tuples a second, on %s:\n\n", formatNumber(p.Rate), topologyhealth.Plural(p.Workers, "worker"))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Component\tTuples/s\tEach takes\tTasks now\tTasks")
	for _, s := range p.Components {
		cost := "-"
		if s.CostMicros > 0 {
			cost = formatSeconds(s.CostMicros / 1e6)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\n", s.ID, formatNumber(s.Rate), cost, s.Present, s.Tasks)
	}
	_ = table.Flush() // A builder does not fail.
	fmt.Fprintf(&text, "\n%s\n", strings.Join(p.Notes, "\n"))
	if p.Command != "" {
		fmt.Fprintf(&text, "\n  %s\n", p.Command)
	}
	return text.String()
}
