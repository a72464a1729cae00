package topology_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// visitSpout is a Replayer: a checkpoint saves its offset together with the bolt's state.
type visitSpout struct {
	users  []string
	offset int
}

func (s *visitSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.offset == len(s.users) {
		return topology.ErrEnd
	}
	out.Emit(topology.String(s.users[s.offset]))
	s.offset++
	return nil
}

func (s *visitSpout) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"visits": topology.Int(s.offset)}, nil
}

func (s *visitSpout) Resume(positions map[string]topology.Value) error {
	if offset, ok := positions["visits"]; ok {
		s.offset = offset.Int()
	}
	return nil
}

// visitCounter counts the visits of each user in keyed state.
type visitCounter struct{ visits *topology.State[int] }

func (b *visitCounter) Open(task *topology.Task) error {
	b.visits = topology.NewState[int](task, "visits")
	return nil
}

func (b *visitCounter) Execute(in topology.Tuple, _ *topology.Collector) error {
	n := b.visits.At(in.Key())
	*n++
	fmt.Println(in.Key(), *n)
	return nil
}

// The fields grouping gives each tuple its key. After a crash, the counts and the spout's offset would both be
// restored from the last checkpoint.
func ExampleNewState() {
	t := topology.New()
	t.Spout("visits", func() topology.Spout {
		return &visitSpout{users: []string{"ann", "bob", "ann"}}
	}).Emits("user")
	t.Bolt("count", func() topology.Bolt { return &visitCounter{} }).From("visits", topology.Fields("user"))

	if err := worker.Run(context.Background(), t); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ann 1
	// bob 1
	// ann 2
}
