package historystore

import (
	"math"
	"strconv"
)

// Field is one metric of a [Point].
type Field int

// The fields. Their number and order are part of the files' format.
const (
	EmitRate Field = iota
	ExecuteRate
	AckRate
	FailRate
	MeanMs
	P50Ms
	P99Ms
	Busy
	Backpressure
	Lag
	CheckpointMs
	CheckpointBytes
	fieldCount
)

var fieldNames = [fieldCount]string{
	"emitRate", "executeRate", "ackRate", "failRate", "meanMs", "p50Ms", "p99Ms", "busy", "backpressure", "lag", "checkpointMs", "checkpointBytes",
}

// Point has a series' metrics at one time. A point in which no field is known marks a gap in the chart.
type Point struct {
	// Time is in seconds since 1970.
	Time   uint32
	known  uint32
	values [fieldCount]float32
}

// Set sets a field. It ignores NaN and values too large for a float32, which JSON could not hold.
func (p *Point) Set(f Field, value float64) {
	if math.Abs(value) <= math.MaxFloat32 {
		p.known, p.values[f] = p.known|1<<f, float32(value)
	}
}

// Get returns a field.
func (p Point) Get(f Field) (value float64, known bool) {
	return float64(p.values[f]), p.known&(1<<f) != 0
}

// MarshalJSON leaves out the fields that are unknown.
func (p Point) MarshalJSON() ([]byte, error) {
	text := strconv.AppendUint([]byte(`{"time":`), uint64(p.Time), 10)
	for f := range fieldCount {
		if value, known := p.Get(f); known {
			text = strconv.AppendFloat(append(text, `,"`+fieldNames[f]+`":`...), value, 'g', -1, 32)
		}
	}
	return append(text, '}'), nil
}

// An aggregate merges the points within one step of time. It takes the mean of each field, except for the 99th
// percentile, where it takes the maximum.
type aggregate struct {
	start  uint32
	sums   [fieldCount]float64
	counts [fieldCount]uint32
}

func (s *aggregate) add(p Point) {
	for f := range fieldCount {
		switch value, known := p.Get(f); {
		case !known:
		case f == P99Ms:
			s.sums[f], s.counts[f] = max(s.sums[f], value), 1
		default:
			s.sums[f], s.counts[f] = s.sums[f]+value, s.counts[f]+1
		}
	}
}

func (s *aggregate) point() Point {
	p := Point{Time: s.start}
	for f := range fieldCount {
		if s.counts[f] > 0 {
			p.Set(f, s.sums[f]/float64(s.counts[f]))
		}
	}
	return p
}

// downsample returns one point for each step of secs seconds that has any points, and one gap for each run of steps
// that have none.
func downsample(points []Point, secs uint32) (merged []Point) {
	for len(points) > 0 {
		s := aggregate{start: points[0].Time / secs * secs}
		for ; len(points) > 0 && points[0].Time < s.start+secs; points = points[1:] {
			s.add(points[0])
		}
		if n := len(merged); n > 0 && merged[n-1].Time+secs < s.start {
			merged = append(merged, Point{Time: merged[n-1].Time + secs})
		}
		merged = append(merged, s.point())
	}
	return merged
}
