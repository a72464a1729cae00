package watch

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/client/clienttest"
	"github.com/gale/gale/internal/thrift/storm"
)

// nimbusWith answers each poll with the next counts, one for each executor of the component "words".
func nimbusWith(polls ...[]int64) clienttest.Nimbus {
	nimbus := clienttest.Nimbus{}
	clienttest.Handle(nimbus, storm.GetTopologyInfoByNameWithOpts, func(storm.InfoByNameArgs) (info storm.TopologyInfo, _ error) {
		if len(polls) == 0 {
			return info, &storm.NotAliveException{Msg: "gone"}
		}
		for task, emitted := range polls[0] {
			info.Executors = append(info.Executors, storm.ExecutorSummary{
				ComponentID: "words", ExecutorInfo: storm.ExecutorInfo{TaskStart: int32(task)},
				Stats: &storm.ExecutorStats{Emitted: map[string]map[string]int64{storm.AllTime: {"default": emitted}}},
			})
		}
		polls = polls[1:]
		return info, nil
	})
	return nimbus
}

func TestThroughput(t *testing.T) {
	for want, throughput := range map[string]Throughput{
		// The second executor restarts before the third poll.
		"3000 at 0, 4000 at 2, 1000 at 0.5, gone":      {Component: "words", Stream: "default"},
		"component: word not found; there are [words]": {Component: "word", Stream: "default"},
		"stream: other not found; there are [default]": {Component: "words", Stream: "other"},
	} {
		synctest.Test(t, func(t *testing.T) {
			throughput.Interval = 2 * time.Second
			var got string
			err := throughput.Run(t.Context(), nimbusWith([]int64{1000, 2000}, []int64{3000, 4000}, []int64{3900, 100}), func(s Sample) error {
				got += fmt.Sprintf("%d at %v, ", s.Tuples, s.Throughput)
				return nil
			})
			if got+fmt.Sprint(err) != want {
				t.Errorf("got %s%v, want %s", got, err, want)
			}
		})
	}
}
