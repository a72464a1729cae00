package historystore

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// recentPeriod is how long the point of every single poll is kept in memory.
	recentPeriod = 10 * time.Minute
	// maxPollGapSecs is longer than the time between two polls. A longer pause means that the UI itself was stopped, and
	// shows as a gap.
	maxPollGapSecs = 60
	// maxPoints bounds the number of points in a chart, not counting those that mark gaps.
	maxPoints = 720
)

// Series identifies the time series of a component, or of a whole topology if Component is empty. It has the
// topology's name and not its id, so a chart goes on after a resubmit, provided that the owner is the same.
type Series struct{ Owner, Topology, Component string }

// Charts holds the points of all series. It is safe for concurrent use, but only one goroutine may flush it.
type Charts struct {
	files *seriesFiles

	mu     sync.Mutex
	active map[Series]*activeSeries
	polls  int64
}

// activeSeries is the part in memory of a series that has had a point within recentPeriod.
type activeSeries struct {
	recent []Point
	// lastPoll is the number of the last poll that had a point of this series.
	lastPoll int64
	// steps has, for each ring, the aggregate of the current step. unwritten has the points that the next flush writes:
	// that of the current step, and that of the step before.
	steps     [len(rings)]aggregate
	unwritten [len(rings)][]Point
}

// NewCharts returns the charts that are stored in dir. maxBytes bounds the size of the whole directory.
func NewCharts(dir *Dir, maxBytes int64) *Charts {
	return &Charts{files: openSeriesFiles(dir, int((maxBytes-reservedBytes)/seriesBytes)), active: map[Series]*activeSeries{}}
}

// Add records the points of one poll. afterGap says that the poll before it has failed.
func (c *Charts) Add(points map[Series]Point, afterGap bool, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.polls++
	for series, p := range points {
		s := c.active[series]
		p.Time = uint32(now.Unix())
		if s == nil {
			// The series starts with a gap, since any points on disk are from before an interruption.
			s = &activeSeries{recent: []Point{{Time: p.Time}}}
			c.active[series] = s
		} else if afterGap || s.lastPoll != c.polls-1 || p.Time > s.last()+maxPollGapSecs {
			s.recent = append(s.recent, Point{Time: s.last()})
		}
		s.lastPoll = c.polls
		s.add(p)
	}
	oldest := uint32(now.Add(-recentPeriod).Unix())
	maps.DeleteFunc(c.active, func(_ Series, s *activeSeries) bool {
		for len(s.recent) > maxPoints || len(s.recent) > 0 && s.recent[0].Time < oldest {
			s.recent = s.recent[1:]
		}
		return len(s.recent) == 0
	})
}

func (s *activeSeries) last() uint32 { return s.recent[len(s.recent)-1].Time }

func (s *activeSeries) add(p Point) {
	s.recent = append(s.recent, p)
	for i, r := range rings {
		start := p.Time / r.stepSecs * r.stepSecs
		if s.steps[i].start != start {
			s.steps[i] = aggregate{start: start}
		}
		s.steps[i].add(p)
		earlier := slices.DeleteFunc(s.unwritten[i], func(old Point) bool { return old.Time == start })
		s.unwritten[i] = append(earlier[max(len(earlier)-1, 0):], s.steps[i].point())
	}
}

// FlushInterval is how often [Charts.Flush] must be called. It is shorter than the finest step, so no step is missed.
const FlushInterval = 10 * time.Second

// Flush writes the points that are new, and removes the series that have expired.
func (c *Charts) Flush(now time.Time) {
	batch := map[Series][len(rings)][]Point{}
	c.mu.Lock()
	for series, s := range c.active {
		if len(s.unwritten[0]) > 0 {
			batch[series], s.unwritten = s.unwritten, [len(rings)][]Point{}
		}
	}
	c.mu.Unlock()
	c.files.write(batch, now)
}

// Recent returns the point of each poll of the last ten minutes.
func (c *Charts) Recent(series Series) []Point {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.active[series]; s != nil {
		return slices.Clone(s.recent)
	}
	return nil
}

// Points returns a series' points between two times, oldest first. It uses the finest step that is still stored for
// that time and that gives at most maxPoints.
func (c *Charts) Points(series Series, from, to, now time.Time) []Point {
	first, last := uint32(max(from.Unix(), now.Add(-Retention).Unix())), uint32(max(to.Unix(), 0))
	if first > last {
		return []Point{}
	}
	r := rings[0]
	if last-first > maxPoints*r.stepSecs || now.Unix()-int64(first) > int64(r.records*r.stepSecs) {
		r = rings[1]
	}
	recent := slices.DeleteFunc(c.Recent(series), func(p Point) bool { return p.Time < first || p.Time > last })
	if to.Sub(from) <= recentPeriod && len(recent) > 0 {
		// The disk has what came before the oldest poll in memory.
		return append(c.storedBefore(series, first, recent[0].Time), recent...)
	}
	points := c.files.read(series, r, first, last)
	// Add from memory the points that are not written yet, or that could not be written.
	for _, p := range downsample(recent, r.stepSecs) {
		if len(points) == 0 || p.Time > points[len(points)-1].Time {
			points = append(points, p)
		}
	}
	steps := (last-first)/r.stepSecs/(maxPoints+1) + 1
	return append([]Point{}, downsample(points, steps*r.stepSecs)...)
}

// storedBefore returns the points on disk from first up to the oldest poll in memory, and a gap if they end earlier.
func (c *Charts) storedBefore(series Series, first, firstPoll uint32) []Point {
	if firstPoll-first < fineSecs {
		return nil
	}
	points := downsample(c.files.read(series, rings[0], first, firstPoll-fineSecs), fineSecs)
	if n := len(points); n > 0 && points[n-1].Time+2*fineSecs <= firstPoll {
		points = append(points, Point{Time: points[n-1].Time})
	}
	return points
}
