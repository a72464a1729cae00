package topology

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/taskinfo"
)

// MaxRate declares the most tuples a second that the spout's source will bear. Each task is held to its share.
func (s *SpoutSpec) MaxRate(perSecond float64) *SpoutSpec { return s.Set(conf.MaxRate.Name, perSecond) }

// MaxRate declares the most tuples a second that the bolt's outside system will bear.
// Each task is held to its share, and gale plan adds no tasks beyond it.
func (b *BoltSpec) MaxRate(perSecond float64) *BoltSpec { return b.Set(conf.MaxRate.Name, perSecond) }

// Partition is a part of a spout's source, such as one of a topic. It lags by End less Done.
type Partition struct {
	Name string
	// Done is the position up to which all is worked off, and End that of the next record to be written.
	Done, End int64
}

// ReportPartitions says what a spout task reads now, which may be nothing. Call it about once a second.
// The UI shows the lag, and gale doctor and autoscaling learn from it how fast input comes. The first 4,096 count.
func (t *Task) ReportPartitions(partitions ...Partition) {
	var reported []taskinfo.Partition
	for _, p := range partitions[:min(len(partitions), taskinfo.MaxPartitions)] {
		reported = append(reported, taskinfo.Partition(p))
	}
	t.info().Load.Partitions.Store(&reported)
}
