package shellchild

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeParent has the spout as task 1, and the bolt as task 2. The real one is in the integration tests.
type fakeParent struct {
	t      *testing.T
	in     io.Writer
	reader shellwire.Reader
	last   shellwire.Message
}

func start(t *testing.T, task int, spout topology.Spout, bolt topology.BoltFunc) *fakeParent {
	top := topology.New()
	top.Spout("spout", func() topology.Spout { return spout }).Emits("value")
	top.BoltFunc("bolt", bolt).From("spout", topology.Shuffle()).Emits("value")
	childIn, in := io.Pipe()
	out, childOut := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- Run(context.Background(), (*blueprint.Blueprint)(top), "", childIn, childOut)
		childOut.Close()
	}()
	p := &fakeParent{t: t, in: in, reader: shellwire.JSON{}.NewReader(out, func(text []byte) { t.Errorf("stray: %s", text) })}
	// This is all that Storm 0.9 says.
	p.send(`{"conf": {}, "pidDir": %q, "context": {"taskid": %d, "task->component": {"1": "spout", "2": "bolt"}}}`, t.TempDir(), task)
	t.Cleanup(func() {
		in.Close()
		if out.Close() != nil || <-ended != nil {
			t.Error("the end of input is no error")
		}
	})
	p.receive()
	return p
}

func (p *fakeParent) send(format string, args ...any) { fmt.Fprintf(p.in, format+"\nend\n", args...) }

func (p *fakeParent) receive() string {
	if err := p.reader.Read(&p.last); err != nil {
		p.t.Fatal(err)
	}
	return p.reader.Last()
}

// receiveAll reads until each of the texts has come, in any order, and nothing else.
func (p *fakeParent) receiveAll(texts ...string) {
	p.t.Helper()
	var heard string
	for range texts {
		heard += p.receive()
	}
	for _, text := range texts {
		if !strings.Contains(heard, text) {
			p.t.Errorf("no %s in %s", text, heard)
		}
	}
}

const tuple = `{"id": "%v", "comp": "spout", "stream": "default", "task": 1, "tuple": [%s]}`

func TestWhatCannotCrossFailsItsTupleAlone(t *testing.T) {
	p := start(t, 2, nil, func(in topology.Tuple, out *topology.Collector) error {
		out.Emit([]topology.Value{topology.List(topology.Bytes(nil)), topology.Float64(math.NaN()), topology.Float64(1)}[in.Value(0).Int()])
		return nil
	})
	for values, cause := range map[string]string{"0": "JSON has no bytes", "1": "JSON has no number NaN", "1, 2": "does not fit", "3": "out of range"} {
		p.send(tuple, "bad", values)
		p.receiveAll(`{"command":"fail","id":"bad"}`, cause)
	}
	p.send(tuple, "good", "2")
	p.receiveAll(`{"anchors":["good"],"command":"emit","need_task_ids":false,"stream":"default","tuple":[1.0]}`)
	p.receiveAll(`{"command":"ack","id":"good"}`)
}

func TestBoltBehindItsBacklogShowsLife(t *testing.T) {
	const tuples = 10 * queueSize
	release := make(chan struct{})
	p := start(t, 2, nil, func(topology.Tuple, *topology.Collector) error {
		<-release
		return nil
	})
	go func() {
		for id := range tuples {
			p.send(tuple, id, "0")
		}
	}()
	p.receiveAll("sync")
	close(release)
	for acked := 0; acked < tuples; {
		p.receive()
		if p.last.Command == shellwire.Ack {
			acked++
		}
	}
}

// blocking emits what it is handed, and passes on what has failed.
type blocking struct{ values, failed chan topology.Value }

func (b blocking) Next(ctx context.Context, out *topology.SpoutCollector) error {
	select {
	case v := <-b.values:
		out.Track(v).Emit(v)
	case <-ctx.Done():
	}
	return nil
}

func (b blocking) Fail(id topology.Value, _ *topology.SpoutCollector) error {
	b.failed <- id
	return nil
}

func TestBlockedSpoutAnswersAndGetsItsOwnIDs(t *testing.T) {
	spout := blocking{make(chan topology.Value), make(chan topology.Value, 1)}
	p := start(t, 1, spout, nil)
	p.send(`{"command": "next", "id": ""}`)
	p.receiveAll("sync")
	spout.values <- topology.Int64(7)
	for p.last.Command != shellwire.Emit && t.Context().Err() == nil {
		p.send(`{"command": "next", "id": ""}`)
		p.receive()
	}
	id := string(p.last.ID)
	p.receiveAll("sync")
	p.send(`{"command": "fail", "id": %s}`, id)
	p.receiveAll("sync")
	if got := <-spout.failed; !got.Equal(topology.Int64(7)) {
		t.Errorf("%v has failed", got)
	}
}
