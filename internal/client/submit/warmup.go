package submit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// statefulBolts returns the bolts that keep state, as the workers have reported them. Only a Go program can have any.
// known is false if no worker has said, as those built with the first release never do.
func statefulBolts(reports []gale.WorkerReport, cfg conf.Config) (bolts []string, known bool) {
	if !conf.ProgramResumes.Get(cfg) {
		return nil, true
	} else if !conf.CheckpointsEnabled.Get(cfg) && !conf.ExactlyOnce.Get(cfg) {
		return nil, false
	}
	for _, r := range reports {
		if r.Stats == nil {
			continue
		}
		if c := r.Stats.Checkpoints; c != nil && c.Stateful != nil {
			return c.Stateful.IDs, true
		}
		known = known || r.Stats.Stateless
	}
	return nil, known
}

// inputRange returns the settings that tell the spouts what to read, so that every result within the period has all
// of its input. That is the period, widened by the warm-up, by the windows' size before it, and by their allowed
// lateness after it.
func (p Period) inputRange(t *model.Topology, stateful []string) (conf.Config, error) {
	from, to := p.From.UnixMilli(), p.To.UnixMilli()
	var windows, lateness, around int64
	if p.WarmUp != nil {
		around = p.WarmUp.Milliseconds()
	}
	aligned, statefulSink := true, ""
	for _, c := range t.Components {
		switch w := c.Windows; {
		case w != nil:
			windows, lateness = windows+w.SizeMillis, lateness+w.LatenessMillis
			aligned = aligned && w.Aligned && from%w.SizeMillis == w.OffsetMillis && to%w.SizeMillis == w.OffsetMillis
		case !slices.Contains(stateful, c.ID):
			continue
		case p.WarmUp == nil:
			return nil, fmt.Errorf("bolt %q keeps state, so its results can depend on records outside the period; "+
				"give --warm-up with the longest time between records that belong together, such as 1h, or 0s if there are none", c.ID)
		}
		if t.IsSink(c.ID) {
			statefulSink = c.ID
		}
	}
	// A late record comes in its queue among records of a later time, so reading must go on past the period.
	before, after := around+windows, around+lateness
	if aligned && around == 0 {
		before = 0
	}
	switch {
	case around < 0:
		return nil, errors.New("--warm-up cannot be negative")
	case before+after > 0 && statefulSink != "":
		return nil, fmt.Errorf("bolt %q keeps state and no other reads it, so it would write the warm-up's results too; "+
			"let a bolt of its own do the writing, or let the period begin and end where tumbling windows without lateness do", statefulSink)
	}
	before = min(before, from)
	return conf.Config{
		conf.ReplayFrom.Name: from - before, conf.ReplayWarmUpMillis.Name: before,
		conf.ReplayTo.Name: to + after, conf.ReplayCoolDownMillis.Name: after,
	}, nil
}
