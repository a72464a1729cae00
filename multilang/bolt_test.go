package multilang_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// source emits its values, tracked, and ends once hold, if set, is closed.
type source struct {
	values []topology.Value
	hold   chan struct{}
}

func (s *source) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if len(s.values) > 0 {
		out.Track(s.values[0]).Emit(s.values[0])
		s.values = s.values[1:]
		return nil
	}
	if s.hold != nil {
		select {
		case <-s.hold:
		case <-ctx.Done():
			return nil
		}
	}
	return topology.ErrEnd
}

func texts(words ...string) (values []topology.Value) {
	for _, word := range words {
		values = append(values, topology.String(word))
	}
	return values
}

// feed returns a topology in which s feeds a child, the bolt "shell".
func feed(s *source, role string) (*topology.Topology, *topology.BoltSpec) {
	t := topology.New()
	t.Spout("source", func() topology.Spout { return s }).Emits("value")
	return t, t.Bolt("shell", multilang.Bolt(os.Args[0], childFlag, role)).From("source", topology.Global()).Emits("result")
}

func checkEmitted(t *testing.T, got [][]topology.Value, want []topology.Value) {
	t.Helper()
	if !slices.EqualFunc(slices.Concat(got...), want, topology.Value.Equal) {
		t.Errorf("emitted %.500v, want %.500v", got, want)
	}
}

func checkOutcome(t *testing.T, r *workertest.Result, acked, failed int64, errors ...string) {
	t.Helper()
	if r.Acked != acked || r.Failed != failed || r.TimedOut != 0 {
		t.Errorf("%d acked, %d failed, %d timed out; want %d, %d, 0", r.Acked, r.Failed, r.TimedOut, acked, failed)
	}
	if !slices.EqualFunc(r.Errors, errors, strings.Contains) {
		t.Errorf("errors are %q, want %q", r.Errors, errors)
	}
}

func TestValuesPassAChildUnchanged(t *testing.T) {
	t.Parallel()
	values := append(texts("风暴 😀", "\nend\n", strings.Repeat("long", 2_500_000), strings.Repeat("more", 2_500_000), "end", "print"),
		topology.Int64(1<<53+1), topology.BigInt(new(big.Int).Lsh(big.NewInt(1), 63)), topology.Float64(1),
		topology.Map(topology.String("k"), topology.List(topology.Bool(true), topology.Value{})))
	for i := range int32(2000) {
		values = append(values, topology.Int32(i))
	}
	top, _ := feed(&source{values: values}, "obey")
	// The race detector makes the long texts slow.
	r := workertest.Run(t, top.Set("topology.message.timeout.secs", 300), workertest.Workers(2), workertest.Timeout(5*time.Minute))
	checkEmitted(t, r.Emitted("shell"), values)
	checkOutcome(t, r, int64(len(values)), 0)
}

func TestWhatJSONCannotSayFailsItsTupleAlone(t *testing.T) {
	t.Parallel()
	top, _ := feed(&source{values: texts("nan", "invalid", "c\xffd")}, "obey")
	top.Bolt("second", multilang.Bolt(os.Args[0], childFlag, "obey")).From("shell", topology.Shuffle()).Emits("result")
	r := workertest.Run(t, top)
	checkEmitted(t, r.Emitted("second"), texts("a\xffb", "c\xffd"))
	checkOutcome(t, r, 2, 1, "JSON has no number NaN")
}

func TestFailsAndErrorsLeaveTheChildRunning(t *testing.T) {
	t.Parallel()
	top, _ := feed(&source{values: texts("fail", "complain", "fine")}, "obey")
	r := workertest.Run(t, top)
	checkEmitted(t, r.Emitted("shell"), texts("fine"))
	checkOutcome(t, r, 2, 1, "a complaint", `"unheard of" is ignored`)
	if got := r.Metric("shell", "orders"); got != 4.5 {
		t.Errorf("the metric is %v", got)
	}
}

func TestEmitsAreAnchoredAndGetTheirTaskIDs(t *testing.T) {
	t.Parallel()
	top, shell := feed(&source{values: texts("task ids", "task ids")}, "obey")
	shell.DirectStream("direct", "result")
	seen := 0
	top.BoltFunc("sink", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0))
		seen++
		if seen == 2 {
			return fmt.Errorf("refused %v", in.Value(0))
		}
		return nil
	}).From("shell", topology.Shuffle()).FromStream("shell", "direct", topology.Direct()).Emits("result")
	r := workertest.Run(t, top)
	checkEmitted(t, r.Emitted("sink"), slices.Repeat(texts("plain", "direct", "unconfirmed"), 2))
	checkOutcome(t, r, 1, 1, "refused direct")
}

func TestHandshakeHasStormsShape(t *testing.T) {
	t.Parallel()
	top, shell := feed(&source{values: texts("setup")}, "obey")
	shell.Set("own", 1.5).Stream("words", "word")
	top.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error { return nil }).FromStream("shell", "words", topology.Fields("word"))
	top.BoltFunc("tap", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0))
		return nil
	}).From("shell", topology.LocalOrShuffle()).Emits("setup")

	var got, want struct {
		Conf    struct{ Own float64 }
		Context map[string]any
	}
	if err := json.Unmarshal(workertest.Run(t, top).Emitted("tap")[0][0].Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	delete(got.Context["task->component"].(map[string]any), "6") // That is the harness's own bolt.
	if err := json.Unmarshal([]byte(`{"conf": {"own": 1.5}, "context": {
		"taskid": 2, "componentid": "shell", "streams": ["default", "words"],
		"task->component": {"1": "__acker", "2": "shell", "3": "sink", "4": "source", "5": "tap"},
		"stream->outputfields": {"default": ["result"], "words": ["word"]},
		"stream->target->grouping": {
			"default": {"tap": {"type": "LOCAL_OR_SHUFFLE"}}, "words": {"sink": {"type": "FIELDS", "fields": ["word"]}}},
		"source->stream->grouping": {"source": {"default": {"type": "FIELDS", "fields": []}}},
		"source->stream->fields": {"source": {"default": ["value"]}}}}`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestIdleChildGetsHeartbeatsAndTicksInStormsShape(t *testing.T) {
	t.Parallel()
	s := &source{hold: make(chan struct{})}
	top, shell := feed(s, "mirror")
	shell.TickEvery(3 * time.Second)
	awaited := map[string]bool{
		`{"id":"ID","comp":null,"stream":"__heartbeat","task":-1,"tuple":[]}`:   true,
		`{"id":"ID","comp":"__system","stream":"__tick","task":-1,"tuple":[3]}`: true,
	}
	release := sync.OnceFunc(func() { close(s.hold) })
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		delete(awaited, in.Value(0).String())
		if len(awaited) == 0 {
			release()
		}
		return nil
	}).From("shell", topology.Shuffle())
	// The child also anchors to each tick and acks it.
	checkOutcome(t, workertest.Run(t, top), 0, 0)
}

func TestBusyChildIsNeitherSwampedNorKilled(t *testing.T) {
	t.Parallel()
	// The child needs four time-outs for as many tuples as the limit allows.
	const window, tuples = 80, 120
	for _, role := range []string{"silent", "asking"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			top, _ := feed(&source{values: append(slices.Repeat(texts("work"), tuples-1), topology.String("last"))}, role)
			top.Set("topology.acker.executors", 0).Set("topology.subprocess.timeout.secs", 1).Set("topology.shellbolt.max.pending", window)
			reports := slices.Concat(workertest.Run(t, top).Emitted("shell")...)
			if len(reports) == 0 || reports[len(reports)-1].Index(0).Int() != tuples {
				t.Fatalf("the flush did not wait for the child: %v", reports)
			}
			for _, report := range reports {
				if queued := report.Index(1).Int(); queued >= window {
					t.Fatalf("the child had queued %d tuples", queued)
				}
			}
		})
	}
}

func TestBackpressureDoesNotCountAgainstTheChild(t *testing.T) {
	t.Parallel()
	top, _ := feed(&source{values: slices.Repeat(texts("word"), 3000)}, "obey")
	top.Set("topology.subprocess.timeout.secs", 1).Set("topology.executor.receive.buffer.size", 1)
	stall := sync.OnceFunc(func() { time.Sleep(3 * time.Second) })
	top.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error {
		stall()
		return nil
	}).From("shell", topology.Shuffle())
	checkOutcome(t, workertest.Run(t, top), 3000, 0)
}

// retrying emits "again" for a tuple that has failed.
type retrying struct{ source }

func (s *retrying) Fail(topology.Value, *topology.SpoutCollector) error {
	s.values = texts("again")
	return nil
}

func TestFaultyChildCrashesOnlyItsTask(t *testing.T) {
	t.Parallel()
	for order, want := range map[string]string{
		"die":        "exit status 3; its last lines on stderr:\nlast words",
		"hang":       "raise topology.subprocess.timeout.secs); its last lines on stderr:\nlast words",
		"broken":     "broken message",
		"undeclared": `the child has emitted []: emit on stream "nowhere"`,
	} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			top := topology.New().Set("topology.subprocess.timeout.secs", 1)
			top.Spout("source", func() topology.Spout { return &retrying{source{values: texts(order)}} }).Emits("value")
			top.Bolt("shell", multilang.Bolt(os.Args[0], childFlag, "obey")).From("source", topology.Shuffle()).Emits("result")
			r := workertest.Run(t, top, workertest.AllowCrashes())
			checkEmitted(t, r.Emitted("shell"), texts("again"))
			checkOutcome(t, r, 1, 1, want)
		})
	}
}

func TestCrashRepeatsTheErrorThatLedToIt(t *testing.T) {
	t.Parallel()
	top, _ := feed(&source{values: texts("raise")}, "obey")
	checkOutcome(t, workertest.Run(t, top, workertest.AllowCrashes()), 0, 1, "a traceback", "exit status 1\nits last error: a traceback")
}

// openWatcher notes the outcome of a bolt's Open.
type openWatcher struct {
	topology.BoltFunc
	bolt topology.Bolt
	err  *error
}

func (w openWatcher) Open(task *topology.Task) error {
	*w.err = w.bolt.(topology.Opener).Open(task)
	return nil
}

func TestChildThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	const serializer = "topology.multilang.serializer"
	for want, c := range map[string]struct {
		newBolt    func() topology.Bolt
		serializer any
	}{
		"not found on this host: install it":                  {newBolt: multilang.Bolt("no-such-interpreter")},
		"not found from the folder":                           {newBolt: multilang.Bolt("./no-such-script")},
		"is not executable":                                   {newBolt: multilang.Bolt("./multilang.go")},
		"exit status 1; its last lines on stderr:\nno module": {newBolt: multilang.Bolt("sh", "-c", "echo no module >&2; exit 1")},
		"has no pid": {newBolt: multilang.Bolt("sh", "-c", "echo {}; echo end; exec cat")},
		serializer:   {multilang.Bolt("cat"), "com.example.ProtobufSerializer"},
	} {
		var err error
		top := topology.New().Set(serializer, c.serializer)
		top.Spout("source", func() topology.Spout { return &source{} }).Emits("value")
		top.Bolt("shell", func() topology.Bolt { return openWatcher{bolt: c.newBolt(), err: &err} }).From("source", topology.Shuffle())
		workertest.Run(t, top)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open = %v, want %q", err, want)
		}
	}
}

func TestSilentHandshakeIsReportedWhileTheChildMayStillStart(t *testing.T) {
	t.Parallel()
	top := topology.New().Set("topology.subprocess.timeout.secs", 1)
	top.Spout("source", func() topology.Spout { return &source{values: texts("late")} }).Emits("value")
	top.Bolt("shell", multilang.Bolt("sh", "-c", `echo loading >&2; sleep 3; exec "$@"`, "sh", os.Args[0], childFlag, "obey")).
		From("source", topology.Shuffle()).Emits("result")
	r := workertest.Run(t, top)
	checkOutcome(t, r, 1, 0, "has not answered the handshake after 1s")
	checkOutcome(t, r, 1, 0, "stderr:\nloading")
}
