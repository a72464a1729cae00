package checkpoints

import (
	"context"
	"flag"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// format1 holds a checkpoint of the topology that sample returns. Every later gale must be able to open it, so never
// rewrite it: add another for a new format.
const format1 = "testdata/format1"

var write = flag.String("write", "", "the absolute folder to write a sample checkpoint to")

type once struct{ done bool }

func (s *once) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"only": topology.Bool(s.done)}, nil
}

func (s *once) Resume(positions map[string]topology.Value) error {
	s.done = len(positions) > 0 && positions["only"].Bool()
	return nil
}

func (s *once) Next(_ context.Context, out *topology.SpoutCollector) error {
	s.done = true
	out.Emit(topology.String("雨"), topology.Int32(7))
	return topology.ErrEnd
}

type profile struct {
	Visits int
	Scores map[int]float64
	Tags   []topology.Value
}

type keeper struct {
	profiles *topology.State[profile]
	timers   *topology.Timers
}

var farAhead = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func (k *keeper) Open(task *topology.Task) error {
	k.profiles, k.timers = topology.NewState[profile](task, "profiles"), topology.NewTimers(task, "timers", topology.ProcessingTime, nil)
	return nil
}

func (k *keeper) Execute(in topology.Tuple, out *topology.Collector) error {
	p := k.profiles.At(in.Key())
	p.Visits++
	if p.Visits == 1 {
		p.Scores = map[int]float64{1: math.Inf(1)}
		p.Tags = []topology.Value{{}, topology.Int32(1), topology.BigInt(new(big.Int).Lsh(big.NewInt(1), 70)), topology.Bytes([]byte{255})}
		k.timers.Set(in.Key(), farAhead)
	}
	at, _ := k.timers.Get(in.Key())
	out.Emit(topology.Int(p.Visits), topology.List(p.Tags...), topology.String(p.Tags[1].Kind().String()), topology.Int(at.Year()))
	return nil
}

func sample(parallelism int) *topology.Topology {
	t := topology.New().ExactlyOnce()
	t.Spout("once", func() topology.Spout { return &once{} }).Emits("name", "n")
	t.Bolt("keeper", func() topology.Bolt { return &keeper{} }).From("once", topology.Fields("name", "n")).Parallelism(parallelism).Emits("visits", "tags", "kind", "year")
	return t
}

func TestFormat1Restores(t *testing.T) {
	if *write != "" {
		top := sample(2).Set("gale.checkpoint.dir", *write)
		top.BoltFunc("end", func(topology.Tuple, *topology.Collector) error { return nil }).From("keeper", topology.Shuffle())
		workertest.Run(t, top)
		return
	}
	from, _ := filepath.Abs(format1)
	got := workertest.Run(t, sample(5).Set("gale.checkpoint.from", from)).Emitted("keeper")
	if want := "[2, [null, 1, 1180591620717411303424, 0xff], int32, 2200]"; len(got) != 1 || topology.List(got[0]...).String() != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestListAndDump(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(format1)); err != nil {
		t.Fatal(err)
	}
	log, _ := Find(t.Context(), nil, dir)
	rows, err := List(t.Context(), log)
	if table := strings.Join(strings.Fields(FormatTable(rows)), " "); err != nil || !strings.Contains(table, "keeper profiles 2 1") || !strings.Contains(table, "once (positions) 1 1") {
		t.Error(table, err)
	}
	var out strings.Builder
	const want = `{"component":"keeper","state":"profiles","key":["雨",7],"value":{"Scores":{"1":"+Inf"},"Tags":[null,1,1180591620717411303424,"/w=="],"Visits":1}}
{"component":"keeper","state":"timers","key":["雨",7],"value":{},"due":"2200-01-01T00:00:00Z"}
{"component":"once","state":"(positions)","key":["only"],"value":true}
`
	if err := Dump(t.Context(), log, Selection{}, &out); err != nil || out.String() != want {
		t.Error(out.String(), err)
	}
	if err := Dump(t.Context(), log, Selection{Component: "keper"}, &out); err == nil {
		t.Error("a misspelt component was dumped")
	}
	chunks, _ := filepath.Glob(filepath.Join(dir, "data", "*", "*"))
	for _, path := range chunks {
		if err := os.Truncate(path, 3); err != nil {
			t.Fatal(err)
		}
	}
	if err := Dump(t.Context(), log, Selection{}, &out); err == nil || !strings.Contains(err.Error(), "checksum is wrong") {
		t.Error(err)
	}
}
