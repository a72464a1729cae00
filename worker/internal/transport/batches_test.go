package transport

import (
	"testing"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
)

// Whatever decodes without an error must be safe for a task to walk.
func FuzzBatch(f *testing.F) {
	g := testGraph(f)
	b := flow.NewBatch(2, 4)
	b.From, b.To = senderTask, receiverTask
	b.Entries[0], b.Entries[1] = flow.BatchEntry{Root: 5, EdgeID: 6, ExtraRoots: 1}, flow.BatchEntry{}
	copy(b.Values, []value.Value{value.Collection(value.KindList, 3, func(i int) value.Value { return value.Float64(float64(i)) }), value.Int64(7), value.Int64(8), value.String("x")})
	b.Attempt, b.Control = 9, flow.ControlEvent{Kind: flow.Barrier, Arg: 10, Count: 11}
	b.SetTimes()[1] = 12
	whole := appendBatch(nil, b)
	b.Plain, b.Entries, b.Times = 4, nil, nil
	g.ComponentOf(receiverTask).Hosted = true
	opaque := flow.NewOpaqueBatch(3, []byte("as a JVM wrote it"))
	opaque.From, opaque.To = senderTask, receiverTask
	for _, frame := range [][]byte{whole, appendBatch(nil, b), appendBatch(nil, opaque)} {
		for n := range len(frame) + 1 {
			f.Add(frame[:n])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		var d decoder
		d.Reset(frame)
		b := d.batch(g, g.ComponentOf)
		if cut := len(frame) < len(whole) && string(frame) == string(whole[:len(frame)]); cut && d.ErrorText == "" {
			t.Fatal("a truncated batch was accepted")
		}
		if d.ErrorText != "" || b.Acks || len(b.Opaque) > 0 {
			return
		}
		width := b.Plain
		for i := range b.Entries {
			width += g.ValueCount(&b.Entries[i])
		}
		if width > len(b.Values) || len(b.Times) != 0 && len(b.Times) != b.Len() {
			t.Fatalf("the entries need %d values of %d", width, len(b.Values))
		}
	})
}

func TestOnlyAHostedTaskGetsAnOpaqueBatch(t *testing.T) {
	g, sent := testGraph(t), flow.NewOpaqueBatch(flow.MaxOpaqueBatch, []byte("as a JVM wrote it"))
	sent.From, sent.To = senderTask, receiverTask
	for _, hosted := range []bool{false, true} {
		g.ComponentOf(receiverTask).Hosted = hosted
		var d decoder
		d.Reset(appendBatch(nil, sent))
		got := d.batch(g, g.ComponentOf)
		if (d.ErrorText == "") != hosted || hosted && (got.Len() != sent.Len() || string(got.Opaque) != string(sent.Opaque)) {
			t.Errorf("hosted is %v: %v, %q", hosted, got, d.ErrorText)
		}
	}
}
