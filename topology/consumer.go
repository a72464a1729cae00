package topology

import (
	"context"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
)

// DataPoint is the value of one metric of one task.
type DataPoint struct {
	Component string
	Task      int
	// Name is that of a [Task.Metric], or of a built-in metric. Those start with "__", as "__emitted" does.
	Name  string
	Value float64
}

// ConsumeMetrics registers a metrics consumer. Each worker passes the metrics of its own tasks to consume, at each
// interval and once more when its tasks have closed. Counters count from the start of the worker.
//
// Within one worker the calls of consume never overlap, and no task waits for them. The context ends after the
// interval or a second, whichever is longer. An error or a panic is logged, and the calls go on.
func (t *Topology) ConsumeMetrics(interval time.Duration, consume func(ctx context.Context, points []DataPoint) error) *Topology {
	consumer := blueprint.Consumer{Interval: interval}
	if consume != nil {
		consumer.Consume = func(ctx context.Context, taken []blueprint.DataPoint) error {
			points := make([]DataPoint, len(taken))
			for i, p := range taken {
				points[i] = DataPoint(p)
			}
			return consume(ctx, points)
		}
	}
	(*blueprint.Blueprint)(t).AddConsumer(consumer)
	return t
}
