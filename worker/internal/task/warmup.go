package task

import (
	"errors"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
)

// withoutWarmUp wraps a sink of gale replay, so that it gets only the tuples of the period that is to be written. The
// replay also reads input around that period, but the results for that come from incomplete state.
func (b *bolt) withoutWarmUp(code topology.Bolt) topology.Bolt {
	warms := conf.ReplayWarmUpMillis.Get(b.conf) > 0 || conf.ReplayCoolDownMillis.Get(b.conf) > 0
	b.skipsWarmUp = warms && b.env.Info.Topology.IsSink(b.component.ID)
	if !b.skipsWarmUp {
		return code
	}
	from, to, _ := conf.ReplayWritePeriod(b.conf)
	return topology.BoltFunc(func(in topology.Tuple, out *topology.Collector) error {
		switch t := in.Time(); {
		case t.IsZero():
			b.errors.Report(errNoTimeInReplay)
			out.Reject(in, errNoTimeInReplay)
		case !t.Before(time.UnixMilli(from)) && t.Before(time.UnixMilli(to)):
			return code.Execute(in, out)
		}
		return nil
	})
}

var errNoTimeInReplay = errors.New("a tuple without event time may come of the replay's warm-up, so it is not written; anchor its emit, or call SetTime")
