package worker_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// A record has a time in seconds, and is at most maxDisorder behind the ones before it. Its id is unique, and its key
// is null if it is noKey.
type record struct{ id, key, at, score int }

const maxDisorder, noKey = 5, 99

// randomRecords gives one key enough records to fill pages. No two of a key have the same time.
func randomRecords(random *rand.Rand, firstID, n int) (records []record) {
	taken := map[[2]int]bool{}
	for i := 0; len(records) < n; i++ {
		key := []int{0, 0, noKey, random.IntN(10) - 5, random.IntN(10) - 5, random.IntN(90), 100 + random.IntN(3000)}[random.IntN(7)]
		r := record{firstID + i, key, 100 + i/3 - random.IntN(maxDisorder+1), random.IntN(1000)}
		if !taken[[2]int{r.key, r.at}] {
			taken[[2]int{r.key, r.at}], records = true, append(records, r)
		}
	}
	return records
}

type recordSpout struct {
	records   []record
	narrow    bool
	available *atomic.Int64
	next      int
}

func (s *recordSpout) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *recordSpout) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int()
	}
	return nil
}

func (s *recordSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == len(s.records) {
		return topology.ErrEnd
	} else if s.next >= int(s.available.Load()) {
		return nil
	}
	r, key := s.records[s.next], topology.Value{}
	s.next++
	if r.key != noKey && s.narrow {
		key = topology.Int32(int32(r.key))
	} else if r.key != noKey {
		key = topology.Int(r.key)
	}
	out.SetTime(time.Unix(int64(r.at), 0))
	out.Emit(key, topology.Int(r.id), topology.Int(r.score), topology.String(strings.Repeat("x", r.id%200)))
	return nil
}

// An operatorCase is a bolt, and the lines that a sequential program gives for it.
type operatorCase struct {
	bolt  func() topology.Bolt
	joins bool
	model func(left, right []record, emit func(...any))
}

func emitLine(out *topology.Collector, items ...any) error {
	out.Emit(topology.String(fmt.Sprintln(items...)))
	return nil
}

func idJoin(kind topology.JoinKind) topology.Join {
	return topology.Join{Left: "left", Right: "right", Kind: kind, Emit: func(j topology.Joined, out *topology.Collector) error {
		if j.Start.IsZero() {
			return emitLine(out, j.Left.Field("id"), j.Right.Field("id"))
		}
		return emitLine(out, j.Left.Field("id"), j.Right.Field("id"), j.Start.Unix())
	}}
}

func groupByKey(records []record) map[int][]record {
	groups := map[int][]record{}
	for _, r := range records {
		groups[r.key] = append(groups[r.key], r)
	}
	return groups
}

func nestedLoops(kind topology.JoinKind, match func(l, r record) bool) func(left, right []record, emit func(...any)) {
	return func(left, right []record, emit func(...any)) {
		matched, rights := map[int]bool{}, groupByKey(right)
		for _, l := range left {
			for _, r := range rights[l.key] {
				if l.key != noKey && match(l, r) {
					matched[l.id], matched[r.id] = true, true
					emit(l.id, r.id)
				}
			}
			if !matched[l.id] && (kind == topology.LeftOuter || kind == topology.FullOuter) {
				emit(l.id, "null")
			}
		}
		for _, r := range right {
			if !matched[r.id] && (kind == topology.RightOuter || kind == topology.FullOuter) {
				emit("null", r.id)
			}
		}
	}
}

// eachWindow calls visit for the windows of 50 s that begin every 20 s, at an offset of 3 s.
func eachWindow(left, right []record, visit func(start int, left, right []record)) {
	within := func(records []record, start int) []record {
		return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.at < start || r.at >= start+50 })
	}
	for start := 3; start < 200+len(left); start += 20 {
		visit(start, within(left, start), within(right, start))
	}
}

var slidingWindows = topology.EventTime.Sliding(50*time.Second, 20*time.Second).Offset(3 * time.Second)

func intervalCase(kind topology.JoinKind, lower, upper int) operatorCase {
	return operatorCase{
		topology.IntervalJoin(time.Duration(lower)*time.Second, time.Duration(upper)*time.Second, idJoin(kind)), true,
		nestedLoops(kind, func(l, r record) bool { return l.at+lower <= r.at && r.at <= l.at+upper }),
	}
}

func byScore(a, b record) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) }

var scoreRanking = topology.Ranking{
	Before: func(a, b topology.Row) bool {
		return byScore(record{id: a.Field("id").Int(), score: a.Field("score").Int()}, record{id: b.Field("id").Int(), score: b.Field("score").Int()}) < 0
	},
	Emit: func(r topology.Ranked, out *topology.Collector) error {
		return emitLine(out, r.Rank, r.Row.Field("id"), max(r.Start.Unix(), 0))
	},
}

var operatorCases = map[string]operatorCase{
	"inner": intervalCase(topology.Inner, -2, 4), "full": intervalCase(topology.FullOuter, -30, -28), "leftouter": intervalCase(topology.LeftOuter, 60, 61),
	"regular": {topology.RegularJoin(topology.Join{Left: "left", Right: "right", Emit: func(j topology.Joined, out *topology.Collector) error {
		if j.Left.Field("score").Int() != j.Right.Field("score").Int() {
			return nil
		}
		return emitLine(out, j.Left.Field("id"), j.Right.Field("id"))
	}}), true, nestedLoops(topology.Inner, func(l, r record) bool { return l.score == r.score })},
	"window": {topology.WindowJoin(slidingWindows, topology.Join{Left: "left", Right: "right", Kind: topology.FullOuter, Emit: func(j topology.Joined, out *topology.Collector) error {
		if j.Key.Value(0).Equal(topology.Int(0)) {
			return nil
		}
		return idJoin(0).Emit(j, out)
	}}), true, func(left, right []record, emit func(...any)) {
		ordinary := func(records []record) []record {
			return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.key == 0 })
		}
		eachWindow(ordinary(left), ordinary(right), func(start int, left, right []record) {
			nestedLoops(topology.FullOuter, func(_, _ record) bool { return true })(left, right, func(ids ...any) { emit(ids[0], ids[1], start) })
		})
	}},
	"latest": {topology.LatestJoin(topology.EventTime, idJoin(topology.LeftOuter)), true, func(left, right []record, emit func(...any)) {
		rights := groupByKey(right)
		for _, l := range left {
			var id any = "null"
			latest := 0
			for _, r := range rights[l.key] {
				if l.key != noKey && r.at <= l.at && r.at > latest {
					id, latest = r.id, r.at
				}
			}
			emit(l.id, id)
		}
	}},
	"top": {topology.TopN(3, scoreRanking), false, func(left, _ []record, emit func(...any)) {
		for _, records := range groupByKey(left) {
			var best []record
			for _, r := range records {
				best = append(best, r)
				slices.SortFunc(best, byScore)
				best = best[:min(len(best), 3)]
				for i := slices.Index(best, r); i >= 0 && i < len(best); i++ {
					emit(i+1, best[i].id, 0)
				}
			}
		}
	}},
	"windowtop": {topology.WindowTopN(slidingWindows, 3, scoreRanking), false, func(left, _ []record, emit func(...any)) {
		eachWindow(left, nil, func(start int, left, _ []record) {
			for _, records := range groupByKey(left) {
				for i, r := range slices.SortedFunc(slices.Values(records), byScore)[:min(len(records), 3)] {
					emit(i+1, r.id, start)
				}
			}
		})
	}},
	// Its Merge keeps and changes what it is given, which must not reach the panes.
	"panes": {topology.Windowed(slidingWindows, topology.Aggregate[map[int]*int]{
		Add: func(sums *map[int]*int, in topology.Tuple) error {
			*sums = mergeSums(*sums, map[int]*int{in.Field("id").Int() % 2: new(in.Field("score").Int()), 2: new(0)})
			return nil
		},
		Merge: func(earlier *map[int]*int, later map[int]*int) { *earlier = mergeSums(*earlier, later) },
		Emit: func(w topology.Window, sums map[int]*int, out *topology.Collector) error {
			sums = mergeSums(sums, map[int]*int{0: new(0), 1: new(0)})
			return emitLine(out, w.Start.Unix(), w.Count, *sums[0], *sums[1])
		},
	}), false, func(left, _ []record, emit func(...any)) {
		eachWindow(left, nil, func(start int, left, _ []record) {
			for _, records := range groupByKey(left) {
				var sums [2]int
				for _, r := range records {
					sums[r.id%2] += r.score
				}
				emit(start, len(records), sums[0], sums[1])
			}
		})
	}},
	"first": {topology.Deduplicate(topology.EventTime, 40*time.Second), false, func(left, _ []record, emit func(...any)) {
		until := map[int]int{}
		for _, r := range left {
			if r.at >= until[r.key] {
				until[r.key] = r.at + 40
				emit(r.id)
			}
		}
	}},
	"collections": {func() topology.Bolt { return &collections{} }, false, func(left, _ []record, emit func(...any)) {
		for _, records := range groupByKey(left) {
			list, counts := []int{}, map[int]int{}
			for _, r := range records {
				list = append(list, r.id)
				list = list[min(removals(r.score), len(list)):]
				counts[r.score]++
				delete(counts, r.id%1000)
			}
			emit(list, counts, len(list), len(counts))
		}
	}},
}

func mergeSums(earlier, later map[int]*int) map[int]*int {
	for k, sum := range earlier {
		if later[k] != nil {
			*sum += *later[k]
		}
		later[k] = sum
	}
	return later
}

func removals(score int) int { return map[int]int{0: 100, 1: 30, 2: 1}[score%200] }

// collections uses list and map state, and emits both at the end.
type collections struct {
	lists *topology.ListState[int]
	maps  *topology.MapState[int32, int]
	seen  *topology.State[bool]
}

func (c *collections) Open(task *topology.Task) error {
	c.lists, c.maps = topology.NewListState[int](task, "lists"), topology.NewMapState[int32, int](task, "maps")
	c.seen = topology.NewState[bool](task, "seen")
	return nil
}

func (c *collections) Execute(in topology.Tuple, _ *topology.Collector) error {
	key, id, score := in.Key(), in.Field("id").Int(), in.Field("score").Int()
	c.lists.Append(key, id)
	c.lists.RemoveFirst(key, removals(score))
	*c.maps.At(key, int32(score))++
	c.maps.Delete(key, int32(id%1000))
	*c.seen.At(key) = true
	return nil
}

func (c *collections) Flush(out *topology.Collector) error {
	for key := range c.seen.All() {
		counts := map[int]int{}
		for k := range c.maps.All(key) {
			counts[int(k)], _ = c.maps.Get(key, k)
		}
		_ = emitLine(out, slices.Collect(c.lists.All(key)), counts, c.lists.Len(key), c.maps.Len(key))
		c.lists.Clear(key)
		c.maps.Clear(key)
	}
	for key := range c.lists.Keys() {
		return fmt.Errorf("the list of %v is left", key)
	}
	for key := range c.maps.Keys() {
		return fmt.Errorf("the map of %v is left", key)
	}
	return nil
}

// Each start has another parallelism and two rollbacks. With a bound on its memory, each operator spills many times.
func TestOperatorsFollowAModelThroughRollbacksAndRescaling(t *testing.T) {
	const step, starts = 600, 4
	for seed, stateBytes := range []int{0, 60_000} {
		job, from := newWindowCountJob(t, 0), ""
		job.random = rand.New(rand.NewPCG(uint64(seed), 1))
		inputs := map[string][]record{"left": randomRecords(job.random, 0, step*starts), "right": randomRecords(job.random, 1e6, step*starts)}
		for i, parallelism := range [starts]int{2, 3, 1, 2} {
			top := topology.New().ExactlyOnce().Set("gale.checkpoint.dir", job.dir).Set("gale.checkpoint.from", from).Set("topology.state.checkpoint.interval.ms", 20)
			for id, records := range inputs {
				top.Spout(id, func() topology.Spout {
					return &recordSpout{records: records, narrow: id == "right", available: &job.available}
				}).Emits("key", "id", "score", "padding").Watermarks(maxDisorder * time.Second)
			}
			declareOperators(top, parallelism, stateBytes)
			top.Bolt("clerk", func() topology.Bolt {
				return &transactionalSink{transactionalStore: job.transactionalStore, fault: job.fault}
			}).From("label", topology.Shuffle())
			r := startNamed(t, fmt.Sprint("start", i), top, 2)
			for rollbacks := int64(1); rollbacks <= 2; rollbacks++ {
				job.mu.Lock()
				job.faults, job.spared = 1, 5+job.random.IntN(10)
				job.mu.Unlock()
				r.until(t, "it rolls back", func() bool {
					job.available.Store(min(job.available.Load()+10, int64((i+1)*step-1)))
					return r.checkpoints().Rollbacks >= rollbacks
				})
			}
			job.available.Store(int64((i + 1) * step))
			r.until(t, "it has gone on", func() bool { return i < starts-1 || r.Finished() })
			from = savepoint(t, r)
			r.stop(t)
		}
		want := map[string]int{}
		for name, c := range operatorCases {
			c.model(inputs["left"], inputs["right"], func(items ...any) { want[name+" "+fmt.Sprintln(items...)]++ })
		}
		if !maps.Equal(job.committed, want) {
			for line, n := range job.committed {
				want[line] -= n
			}
			maps.DeleteFunc(want, func(_ string, n int) bool { return n == 0 })
			t.Errorf("with a bound of %d bytes, %d lines are missing so many times: %.2000v", stateBytes, len(want), fmt.Sprint(want))
		}
	}
}

func declareOperators(top *topology.Topology, parallelism, stateBytes int) {
	label := top.BoltFunc("label", func(in topology.Tuple, out *topology.Collector) error {
		if in.Component() == "first" {
			return emitLine(out, "first", in.Field("id"))
		}
		out.Emit(topology.String(in.Component() + " " + in.Value(0).String()))
		return nil
	}).Emits("line")
	for id, c := range operatorCases {
		bolt := top.Bolt(id, c.bolt).From("left", topology.Fields("key")).Parallelism(parallelism)
		if c.joins {
			bolt.From("right", topology.Fields("key"))
		}
		if id == "first" {
			bolt.Emits("key", "id", "score", "padding")
		} else {
			bolt.Emits("line")
		}
		(*blueprint.Blueprint)(top).Component(id).StateBytes = stateBytes
		label.From(id, topology.Shuffle())
	}
}

func TestALatestJoinInProcessingTimeTakesWhatHasArrived(t *testing.T) {
	top := topology.New()
	for _, id := range []string{"left", "right"} {
		top.Spout(id, eventSpout(nil).spout).Emits("key", "id")
	}
	top.Bolt("join", topology.LatestJoin(topology.ProcessingTime, idJoin(topology.LeftOuter))).
		From("left", topology.Fields("key")).From("right", topology.Fields("key")).Emits("line")
	row := func(side string, key topology.Value, id int) workertest.Input {
		return workertest.From(side, key, topology.Int(id))
	}
	one := topology.Int(1)
	got := workertest.RunBolt(t, top, "join", row("left", one, 1), row("right", topology.Int32(1), 2), row("right", one, 3), row("left", topology.Int32(1), 4),
		row("right", topology.Value{}, 5), row("left", topology.Value{}, 6)).Emitted("join")
	if want := "[[1 null\n] [4 3\n] [6 null\n]]"; fmt.Sprint(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEarlyResultsAndLateRows(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		left, right, seen := make(eventSpout), make(eventSpout), &recordingBolt{}
		top.Spout("left", left.spout).Emits("id").Watermarks(0)
		top.Spout("right", right.spout).Emits("id").Watermarks(0)
		top.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(time.Minute).EarlyResults(time.Second), topology.Aggregate[struct{}]{
			Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
				out.Emit(topology.String(fmt.Sprint(w.Key, w.Count, w.Early)))
				return nil
			},
		})).From("left", topology.Fields("id")).Emits("text")
		top.Bolt("join", topology.IntervalJoin(0, 0, idJoin(topology.Inner))).
			From("left", topology.Fields("id")).From("right", topology.Fields("id")).Emits("line").Stream(topology.LateStream, "id")
		top.Bolt("seen", seen.bolt).From("count", topology.Shuffle()).FromStream("join", topology.LateStream, topology.Shuffle())
		return func(t *testing.T, _ testCluster) {
			left.send("a", 1, 2)
			seen.expect(t, "a 2 true")
			right.send("b", 30)
			seen.expect(t)
			left.send("a", 3)
			right.send("c", 2)
			seen.expect(t, "a 3 true", "late c")
			left.send("d", 60)
			seen.expect(t, "a 3 false", "d 1 true")
		}
	})
}

// Each run but the last stops with its windows open. The second has panes, and the third other bounds.
func TestPanesAndWholeWindowsContinueEachOther(t *testing.T) {
	dir, seen := t.TempDir(), &recordingBolt{}
	sliding := topology.EventTime.Sliding(4*time.Second, 2*time.Second)
	for i, windows := range []topology.Windows{sliding.AllowedLateness(1), sliding, topology.EventTime.Tumbling(3 * time.Second)} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			events := make(eventSpout)
			top.Set("gale.checkpoint.dir", dir).Spout("events", events.spout).Emits("key").Watermarks(time.Minute)
			top.Bolt("count", counted(windows)).From("events", topology.Fields("key")).Emits("text")
			top.Bolt("seen", seen.bolt).From("count", topology.Shuffle())
			return func(*testing.T, testCluster) {
				events.send("a", []int64{10, 12, 16}[i])
				if i == 2 {
					events.send("b", 100)
				}
			}
		})
	}
	seen.expect(t, "a 10-14:2", "a 12-16:1", "a 15-18:1", "a 8-12:1")
}

// emitsOnce returns a spout that emits the values, each as a tuple at the same event time, and ends.
func emitsOnce(values ...topology.Value) func() topology.Spout {
	return func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			out.SetTime(time.Unix(1, 0))
			for _, v := range values {
				out.Emit(v, topology.String("text"))
			}
			return topology.ErrEnd
		})
	}
}

func TestTheMissingSideOfAJoinIsARowOfNulls(t *testing.T) {
	join := topology.Join{Left: "left", Right: "right", Kind: topology.LeftOuter, Emit: func(j topology.Joined, out *topology.Collector) error {
		out.Emit(topology.List(append(j.Left.Values(), j.Right.Values()...)...))
		return nil
	}}
	top := topology.New()
	top.Spout("left", emitsOnce(topology.Int(1))).Emits("id", "text").Watermarks(0)
	top.Spout("right", emitsOnce()).Emits("id", "text").Watermarks(0)
	joins := map[string]func() topology.Bolt{
		"interval": topology.IntervalJoin(0, time.Second, join), "window": topology.WindowJoin(topology.EventTime.Tumbling(time.Minute), join),
		"latest": topology.LatestJoin(topology.EventTime, join), "arrived": topology.LatestJoin(topology.ProcessingTime, join),
	}
	for id, bolt := range joins {
		top.Bolt(id, bolt).From("left", topology.Fields("id")).From("right", topology.Fields("id")).Emits("row")
	}
	got := workertest.Run(t, top)
	for id := range joins {
		if rows := fmt.Sprint(got.Emitted(id)); rows != "[[[1, text, null, null]]]" {
			t.Errorf("%s: %s", id, rows)
		}
	}
}

func TestEqualValuesAreOneKey(t *testing.T) {
	a, b, one := topology.String("a"), topology.String("b"), topology.Int(1)
	ab, ba := topology.Map(a, one, b, b), topology.Map(b, b, a, one)
	top := topology.New()
	top.Spout("in", emitsOnce(ab, ba, topology.List(topology.Map(ab, ba)), topology.List(topology.Map(ba, ab)),
		topology.Float64(math.NaN()), topology.Float64(math.Float64frombits(0xfff8<<48)))).Emits("key", "text").Watermarks(0)
	for id, grouping := range map[string]topology.Grouping{"one": topology.Fields("key"), "two": topology.Fields("key", "text")} {
		top.Bolt(id, counted(topology.EventTime.Tumbling(time.Minute))).From("in", grouping).Parallelism(7).Emits("text")
	}
	got := workertest.Run(t, top)
	for _, id := range []string{"one", "two"} {
		if rows := fmt.Sprint(got.Emitted(id)); strings.Count(rows, "0-60:2") != 3 {
			t.Errorf("%s: %s", id, rows)
		}
	}
}

func TestInvalidOperatorsAreRefusedAtTheSubmit(t *testing.T) {
	both := func(bolt *topology.BoltSpec) {
		bolt.From("left", topology.Fields("id")).From("right", topology.Fields("id"))
	}
	shuffled := func(bolt *topology.BoltSpec) { bolt.From("left", topology.Shuffle()) }
	for want, c := range map[string]struct {
		bolt      func() topology.Bolt
		subscribe func(*topology.BoltSpec)
	}{
		"is above its upper bound":         {topology.IntervalJoin(2, 1, idJoin(0)), both},
		"no watermarks reach it":           {topology.IntervalJoin(0, 1, idJoin(0)), both},
		"but reads 1 and 0":                {topology.RegularJoin(idJoin(0)), shuffled},
		"both inputs by a Fields grouping": {topology.RegularJoin(idJoin(0)), shuffled},
		"neither the join's Left":          {topology.RegularJoin(topology.Join{Left: "left", Right: "typo"}), both},
		"emit it on two streams":           {topology.RegularJoin(topology.Join{Left: "left", Right: "left"}), shuffled},
		"for an outer join":                {topology.RegularJoin(idJoin(topology.LeftOuter)), both},
		"Inner or LeftOuter":               {topology.LatestJoin(topology.ProcessingTime, idJoin(topology.FullOuter)), both},
		"tumbling or sliding":              {topology.WindowJoin(topology.EventTime.Session(1), idJoin(0)), both},
		"from 1 to 10000 rows":             {topology.WindowTopN(topology.TumblingCount(1), 0, scoreRanking), both},
		"needs a Before":                   {topology.TopN(1, topology.Ranking{}), both},
		"take all tuples for duplicates":   {topology.Deduplicate(topology.ProcessingTime, 1), shuffled},
	} {
		top := topology.New()
		top.Spout("left", eventSpout(nil).spout).Emits("id")
		top.Spout("right", eventSpout(nil).spout).Emits("id")
		c.subscribe(top.Bolt("bolt", c.bolt))
		if _, err := (*blueprint.Blueprint)(top).Describe(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
