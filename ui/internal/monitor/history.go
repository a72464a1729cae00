package monitor

import (
	"time"

	"github.com/gale/gale/internal/meter"
)

// Point is one step of the charts. It is small, since a cluster has many.
type Point struct {
	Time         uint32  `json:"time"`
	EmitRate     float32 `json:"emitRate"`
	ExecuteRate  float32 `json:"executeRate"`
	AckRate      float32 `json:"ackRate"`
	FailRate     float32 `json:"failRate"`
	P50Ms        float32 `json:"p50Ms"`
	P99Ms        float32 `json:"p99Ms"`
	Busy         float32 `json:"busy"`
	Backpressure float32 `json:"backpressure"`
	Lag          float32 `json:"lag"`

	CheckpointMs    float32 `json:"checkpointMs,omitempty"`
	CheckpointBytes float32 `json:"checkpointBytes,omitempty"`
}

type history struct {
	limit  int
	meter  meter.Meter
	points map[string][]Point
}

func (h *history) measure(s meter.Snapshot, now time.Time) meter.Reading {
	r := h.meter.Measure(s, now)
	whole := pointOf(r.Figures, now)
	if c := r.Checkpoint; c != nil {
		whole.CheckpointMs, whole.CheckpointBytes = float32(c.DurationMillis), float32(c.Bytes)
	}
	h.add("", whole)
	for _, c := range r.Components {
		h.add(c.ID, pointOf(c.Figures, now))
	}
	return r
}

func (h *history) add(id string, p Point) {
	if h.points == nil {
		h.points = map[string][]Point{}
	}
	points := h.points[id]
	if len(points) == h.limit {
		points = points[:copy(points, points[1:])]
	}
	h.points[id] = append(points, p)
}

func pointOf(f meter.Figures, now time.Time) Point {
	p := Point{
		Time: uint32(now.Unix()), EmitRate: float32(f.EmitRate), ExecuteRate: float32(f.ExecuteRate), AckRate: float32(f.AckRate), FailRate: float32(f.FailRate),
		P50Ms: float32(f.P50Ms), P99Ms: float32(f.P99Ms), Busy: float32(f.Busy), Backpressure: float32(f.Backpressure),
	}
	if f.Lag != nil {
		p.Lag = float32(*f.Lag)
	}
	return p
}
