// Package verdict says whether a cluster needs an operator, in the terms of monitoring plug-ins.
package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/deadletter"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/thrift/storm"
)

const (
	// startGrace is the time that a new topology has to start its workers.
	startGrace       = time.Minute
	recentError      = 10 * time.Minute
	maxFailShare     = 0.01
	maxCheckpointAge = 10 * time.Minute
)

// Level is also the exit status.
type Level int

// The levels.
const (
	OK Level = iota
	Warning
	Critical
	Unknown
)

func (l Level) String() string { return [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[l] }

// MarshalText makes JSON show the name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Problem is one thing that is wrong.
type Problem struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
}

// Verdict has the level of its worst problem.
type Verdict struct {
	Level    Level     `json:"level"`
	Summary  string    `json:"summary"`
	Problems []Problem `json:"problems"`
}

// Failure returns the verdict on a cluster that could not be examined.
func Failure(level Level, err error) Verdict {
	return Verdict{level, strings.ReplaceAll(err.Error(), "\n", "; "), []Problem{}}
}

func (v Verdict) String() string {
	text := fmt.Sprintf("%s: %s\n", v.Level, v.Summary)
	for _, p := range v.Problems {
		text += fmt.Sprintf("%s: %s\n", p.Level, p.Text)
	}
	return text
}

func (v *Verdict) add(level Level, format string, args ...any) {
	v.Level, v.Problems = max(v.Level, level), append(v.Problems, Problem{level, fmt.Sprintf(format, args...)})
}

// Evidence is what was seen of a cluster.
type Evidence struct {
	Now     time.Time
	Cluster storm.ClusterSummary
	// Seeds is the number of Nimbuses that should run, and Wanted names topologies that must.
	Seeds    int
	Wanted   []string
	Readings []meter.Reading
	// Errors are by topology id and component.
	Errors map[string]map[string][]storm.ErrorInfo
}

// Judge gives the verdict.
func (e Evidence) Judge() Verdict {
	v := Verdict{Summary: fmt.Sprintf("supervisors: %d, topologies: %d", len(e.Cluster.Supervisors), len(e.Cluster.Topologies)), Problems: []Problem{}}
	if n := len(e.Cluster.Nimbuses); n < e.Seeds {
		v.add(Warning, "%d of the %d Nimbuses in nimbus.seeds run", n, e.Seeds)
	}
	if len(e.Cluster.Supervisors) == 0 {
		v.add(Critical, "no supervisor runs")
	}
	for _, s := range e.Cluster.Supervisors {
		if s.Blacklisted {
			v.add(Warning, "%s is blacklisted", s.Host)
		}
	}
	for _, name := range e.Wanted {
		if !slices.ContainsFunc(e.Readings, func(r meter.Reading) bool { return r.Name == name }) {
			v.add(Critical, "%s is not running", name)
		}
	}
	for _, r := range e.Readings {
		e.judgeTopology(&v, r)
	}
	return v
}

func (e Evidence) judgeTopology(v *Verdict, r meter.Reading) {
	if r.Status != "ACTIVE" && len(e.Wanted) > 0 {
		v.add(Warning, "%s is %s", r.Name, r.Status)
	}
	switch missing := r.MissingWorkers(); {
	case len(r.Workers) == 0:
		v.add(Critical, "%s has no worker: %s", r.Name, r.Scheduling)
	case missing > 0 && time.Duration(r.UptimeSecs)*time.Second < startGrace:
		v.add(Warning, "%s is starting: %d of %d workers have yet to report", r.Name, missing, len(r.Workers))
	case missing > 0:
		v.add(Critical, "%s has %d of %d workers that do not report", r.Name, missing, len(r.Workers))
	}
	if share := r.FailShare(); share > maxFailShare {
		v.add(Warning, "%s fails %.1f%% of its tuples", r.Name, 100*share)
	}
	if rate := r.Metrics[deadletter.Metric].Rate; rate > 0 {
		v.add(Warning, "%s makes %.1f dead letters a second; see gale dead-letters", r.Name, rate)
	}
	if c := r.Checkpoint; c != nil && c.AgeSecs > maxCheckpointAge.Seconds() && r.Status == "ACTIVE" {
		v.add(Warning, "%s has had no checkpoint for %.0f s", r.Name, c.AgeSecs)
	}
	for _, component := range slices.Sorted(maps.Keys(e.Errors[r.ID])) {
		for _, last := range e.Errors[r.ID][component] {
			if age := e.Now.Sub(time.Unix(int64(last.ErrorTimeSecs), 0)); age < recentError {
				first, _, _ := strings.Cut(last.Error, "\n")
				v.add(Warning, "%s had an error in %s %v ago: %.200q", r.Name, component, age.Round(time.Second), first)
			}
		}
	}
}
