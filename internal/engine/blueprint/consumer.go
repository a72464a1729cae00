package blueprint

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Consumer takes a worker's metrics at an interval.
type Consumer struct {
	Interval time.Duration
	Consume  func(context.Context, []DataPoint) error
}

// DataPoint is the inside of topology.DataPoint.
type DataPoint struct {
	Component string
	Task      int
	Name      string
	Value     float64
}

// AddConsumer declares a consumer of metrics.
func (b *Blueprint) AddConsumer(c Consumer) { b.consumers = append(slices.Clip(b.consumers), c) }

// Consumers returns those that were declared.
func (b *Blueprint) Consumers() []Consumer { return b.consumers }

func (b *Blueprint) checkConsumers() error {
	if slices.ContainsFunc(b.consumers, func(c Consumer) bool { return c.Interval < time.Millisecond || c.Consume == nil }) {
		return errors.New("ConsumeMetrics needs a function, and an interval of a millisecond or more, such as 10*time.Second")
	}
	return nil
}
