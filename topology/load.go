package topology

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/taskinfo"
)

// MaxRate limits the spout to so many tuples a second, to protect its source. Each task is held to an equal share.
func (s *SpoutSpec) MaxRate(perSecond float64) *SpoutSpec { return s.Set(conf.MaxRate.Name, perSecond) }

// MaxRate limits the bolt to so many tuples a second, to protect the system that it calls. Each task is held to an
// equal share, and gale plan adds no tasks beyond that rate.
func (b *BoltSpec) MaxRate(perSecond float64) *BoltSpec { return b.Set(conf.MaxRate.Name, perSecond) }

// Partition is a part of a spout's source, such as a partition of a Kafka topic. Its lag is End minus Done.
type Partition struct {
	Name string
	// Done is the position up to which all records are processed, and End that of the next record to be written.
	Done, End int64
}

// ReportPartitions reports the partitions that a spout task reads now, which may be none. Call it about once a
// second. The UI shows the lag, and gale doctor and autoscaling learn from it how fast input arrives. Only the first
// 4,096 partitions count.
func (t *Task) ReportPartitions(partitions ...Partition) {
	var reported []taskinfo.Partition
	for _, p := range partitions[:min(len(partitions), taskinfo.MaxPartitions)] {
		reported = append(reported, taskinfo.Partition(p))
	}
	t.info().Load.Partitions.Store(&reported)
}
