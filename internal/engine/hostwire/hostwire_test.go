package hostwire

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

const spoutTask, goTask, javaTask = 1, 2, 3

func newDecoder(tb testing.TB) *Decoder {
	inputs := []model.Input{{Component: "a", Stream: "one"}, {Component: "a", Stream: "two"}}
	g, err := flow.NewGraph(&model.Topology{Components: []model.Component{
		{ID: "a", Role: model.Spout, Streams: []model.Stream{{ID: "one", Fields: []string{"x"}}, {ID: "two", Fields: []string{"x", "y"}}}},
		{ID: "go", Role: model.Bolt, Inputs: inputs},
		{ID: "java", Role: model.Bolt, Inputs: inputs},
	}}, []model.ComponentTasks{{Component: "a", First: 1, Last: 1}, {Component: "go", First: 2, Last: 2}, {Component: "java", First: 3, Last: 3}})
	if err != nil {
		tb.Fatal(err)
	}
	g.ComponentOf(javaTask).Hosted = true
	return &Decoder{Graph: g, ComponentOf: g.ComponentOf}
}

func root(serial int) flow.RootID { return flow.AnyRootOf(spoutTask) + flow.RootID(serial) }

func decode(d *Decoder, frame []byte) (*flow.Batch, error) {
	kind, body, err := ReadFrame(bytes.NewReader(frame), nil)
	switch {
	case err != nil:
		return nil, err
	case kind == Acks:
		return d.Acks(body)
	}
	return d.Tuples(body)
}

func TestTuplesArriveWithTheirStreamsAndTrees(t *testing.T) {
	d := newDecoder(t)
	rapid.Check(t, func(t *rapid.T) {
		sent := &flow.Batch{From: spoutTask, To: goTask}
		for range rapid.IntRange(1, 20).Draw(t, "tuples") {
			stream := rapid.SampledFrom(d.Graph.Streams).Draw(t, "stream")
			for range stream.Fields {
				sent.Values = append(sent.Values, value.String(rapid.String().Draw(t, "text")))
			}
			e := flow.BatchEntry{Stream: stream.Index}
			if trees := rapid.IntRange(0, 3).Draw(t, "trees"); trees > 0 {
				e.Root, e.EdgeID, e.ExtraRoots = root(rapid.IntRange(0, 2).Draw(t, "root")), rapid.Uint64().Draw(t, "edge"), uint32(trees-1)
			}
			for i := range int(e.ExtraRoots) {
				sent.Values = append(sent.Values, value.Int64(int64(root(10+i))), value.Int64(int64(i)))
			}
			sent.Entries = append(sent.Entries, e)
		}
		got, err := decode(d, AppendBatch(nil, d.Graph, sent))
		if err != nil || !slices.Equal(got.Entries, sent.Entries) || !slices.EqualFunc(got.Values, sent.Values, value.Equal) || got.Cost.Tuples != int64(sent.Len()) {
			t.Fatalf("sent %v, and got %v, %v", sent, got, err)
		}
	})
}

func kryoFrame(to int) []byte {
	const serialized = knownFlags + 1
	return appendFrame(nil, Tuples, func(buf []byte) []byte {
		return append(appendPair(buf, spoutTask, to), 0, 0, 0, 1, newStream|serialized, 0, 0, 0, 0, 0, 0, 0, 2, 0xac, 0xed)
	})
}

func TestKryosBytesArePassedOnAndNeverDecoded(t *testing.T) {
	d := newDecoder(t)
	b, err := decode(d, kryoFrame(javaTask))
	if err != nil || len(b.Values) != 0 || !bytes.Equal(AppendBatch(nil, d.Graph, b), kryoFrame(javaTask)) {
		t.Errorf("for a JVM: %v, %v", b, err)
	}
	if _, err := decode(d, kryoFrame(goTask)); !strings.Contains(fmt.Sprint(err), "Kryo") {
		t.Errorf("for a Go task: %v", err)
	}
}

func TestAFrameAboveTheLimitIsRefusedUnread(t *testing.T) {
	_, buf, err := ReadFrame(bytes.NewReader(append(be.AppendUint32(nil, MaxFrame+1), byte(Tuples))), nil)
	if !strings.Contains(fmt.Sprint(err), "outside the limit") || cap(buf) != 0 {
		t.Errorf("got %v, and room for %d bytes", err, cap(buf))
	}
}

// Whatever decodes without an error must be safe for its task to walk.
func FuzzFrame(f *testing.F) {
	d := newDecoder(f)
	entries := []flow.BatchEntry{{Root: root(1), EdgeID: 2, ExtraRoots: 1}, {Stream: 1}}
	values := []value.Value{value.String("x"), value.Int64(int64(root(3))), value.Int64(4), value.Float64(5), value.Bool(true)}
	for _, frame := range [][]byte{
		AppendBatch(nil, d.Graph, &flow.Batch{From: spoutTask, To: goTask, Entries: entries, Values: values}),
		AppendBatch(nil, d.Graph, &flow.Batch{From: goTask, To: spoutTask, Acks: true, Entries: entries[:1]}),
		kryoFrame(javaTask),
	} {
		for n := lengthBytes + 1; n <= len(frame); n++ {
			f.Add(frame[lengthBytes] == byte(Acks), frame[lengthBytes+1:n])
		}
	}
	f.Fuzz(func(t *testing.T, acks bool, body []byte) {
		kind := map[bool]Kind{false: Tuples, true: Acks}[acks]
		b, err := decode(d, appendFrame(nil, kind, func(buf []byte) []byte { return append(buf, body...) }))
		if err != nil || len(b.Opaque) > 0 {
			return
		}
		width := 0
		for i, e := range b.Entries {
			if e.Root != 0 && e.Root.Task() != spoutTask {
				t.Fatalf("the root %x names no spout", e.Root)
			}
			if !acks {
				width += d.Graph.ValueCount(&b.Entries[i])
			}
		}
		if width != len(b.Values) {
			t.Fatalf("the entries need %d values of %d", width, len(b.Values))
		}
	})
}
