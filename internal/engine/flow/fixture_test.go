package flow

import (
	"testing"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// The tasks of the tests' topology, which is a line. The bolt is the one under test.
const spoutTask, boltTask, sinkTask = 1, 2, 3

type receiverFunc func(*Batch)

func (f receiverFunc) Deliver(b *Batch) { f(b) }

// testBolt is the bolt's task. It reads tuples of one field, and its emits and acks all go to one function.
type testBolt struct {
	graph    *Graph
	clock    TimeoutClock
	inputs   *PendingInputs
	out      *Outbox
	cursor   *Cursor
	reported []error
}

// newTestBolt returns a bolt that emits tuples of width fields, and has a fixed credit for two full batches.
func newTestBolt(t *testing.T, width int, deliver receiverFunc) *testBolt {
	t.Helper()
	emits := func(width int) []model.Stream {
		return []model.Stream{{ID: model.DefaultStream, Fields: make([]string, width)}}
	}
	reads := func(component string) []model.Input {
		return []model.Input{{Component: component, Stream: model.DefaultStream, Grouping: model.Grouping{Kind: model.Global}}}
	}
	graph, err := NewGraph(&model.Topology{Components: []model.Component{
		{ID: "spout", Role: model.Spout, Streams: emits(1)},
		{ID: "bolt", Role: model.Bolt, Streams: emits(width), Inputs: reads("spout")},
		{ID: "sink", Role: model.Bolt, Inputs: reads("bolt")},
	}}, []model.ComponentTasks{
		{Component: "spout", First: spoutTask, Last: spoutTask},
		{Component: "bolt", First: boltTask, Last: boltTask},
		{Component: "sink", First: sinkTask, Last: sinkTask},
	})
	if err != nil {
		t.Fatal(err)
	}
	b := &testBolt{graph: graph}
	net := &Network{Graph: graph, InboxTuples: 2 * MaxBatch, Receiver: func(int) (BatchReceiver, bool) { return deliver, true }}
	component := graph.ComponentOf(boltTask)
	gate := NewOutputGate(net, component, boltTask, NewNotifier(), func(err error) { b.reported = append(b.reported, err) })
	gate.credits[sinkTask].debloater = nil
	gate.credits[sinkTask].limit.Store(2 * MaxBatch)
	b.inputs = NewPendingInputs(graph, component, boltTask, &b.clock)
	b.out = NewBoltOutbox(gate, b.inputs)
	b.cursor = (*Cursor)(b.out)
	t.Cleanup(b.out.Flush) // which stops the flush timer
	return b
}

// rootOf returns the spout's tree with this serial number.
func rootOf(serial int64) RootID { return spoutTask<<serialBits | RootID(serial) }

// inputBatch returns a batch from the spout, with one tuple for each root. A tuple's edge id is its root.
func (b *testBolt) inputBatch(roots ...RootID) *Batch {
	batch := NewBatch(len(roots), len(roots))
	batch.From = spoutTask
	stream := b.graph.ComponentOf(spoutTask).Outputs[0].Index
	for i, root := range roots {
		batch.Entries[i] = BatchEntry{Root: root, EdgeID: uint64(root), Stream: stream}
		batch.Values[i] = value.Int64(int64(root))
	}
	return batch
}
