package advice

import (
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// The name and the length of Storm's shortest statistics window.
const (
	recent        = "600"
	recentSeconds = 600
)

// AddExecutorSummaries adds what stock workers have reported for the last ten minutes. They give only rates and busy
// shares.
func (snap *Snapshot) AddExecutorSummaries(executors []storm.ExecutorSummary) {
	emitted := map[*Component]map[string]float64{}
	for _, e := range executors {
		c := snap.component(e.ComponentID)
		if c == nil && e.ComponentID == model.AckerID {
			c = &Component{Component: model.Component{ID: model.AckerID, Role: model.Bolt}}
			snap.Components = append(snap.Components, c)
		}
		if e.ComponentID == model.AckerID {
			c.Count += int(e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1)
			c.Executors++
		}
		if c == nil || e.Stats == nil || e.UptimeSecs == 0 {
			continue
		}
		seconds := float64(min(e.UptimeSecs, recentSeconds))
		t := Task{ID: int(e.ExecutorInfo.TaskStart)}
		if emitted[c] == nil {
			emitted[c] = map[string]float64{}
		}
		for stream, n := range e.Stats.Emitted[recent] {
			emitted[c][stream] += float64(n) / seconds
			if c.Role == model.Spout && !model.IsSystem(stream) {
				t.Rate += float64(n) / seconds
			}
		}
		if bolt := e.Stats.Specific.Bolt; bolt != nil {
			for input, n := range bolt.Executed[recent] {
				t.Rate += float64(n) / seconds
				t.Busy = min(t.Busy+float64(n)*bolt.ExecuteMsAvg[recent][input]/1000/seconds, 1)
			}
		}
		t.RecentInputs = t.Rate
		c.Tasks = append(c.Tasks, t)
	}
	for c, streams := range emitted {
		c.Selectivity = map[string]float64{}
		for stream, perSecond := range streams {
			if handled := c.sum(rate); handled > 0 {
				c.Selectivity[stream] = perSecond / handled
			}
		}
	}
}
