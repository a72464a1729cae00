package supervisor

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/report"
)

func TestControlsReachARunningWorker(t *testing.T) {
	h := newHost(t, nil)
	work, pid := h.launch("t", "")
	work.Credentials = map[string]string{"token": "1"}
	work.Debug = map[string]storm.DebugOptions{"t": {Enable: new(true), SamplingPct: new(10.0)}, "__acker": {Enable: new(false)}}
	h.assign(work)
	h.untilPrinted("t", "controls map[token:1] map[words:10]")

	request := func(action storm.ProfileAction, port int32) storm.ProfileRequest {
		return storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: "127.0.0.1", Port: []int64{int64(port)}}, Action: action, TimeStamp: 1}
	}
	work.Profiles = []storm.ProfileRequest{request(storm.DumpHeap, h.port), request(storm.RestartWorker, h.port+1)}
	h.assign(work)
	h.untilNimbusSees("the dump is done", func() bool { return len(h.finished) > 0 })
	h.locked(func() { h.finished = slices.Compact(h.finished) })
	if !alive(pid) {
		t.Error("a request for another port restarted the worker")
	}

	// Nimbus is slow to withdraw this one.
	work.Profiles = []storm.ProfileRequest{request(storm.RestartWorker, h.port)}
	h.assign(work)
	h.untilDead(pid)
	h.numbers("t", "pid", 2)
	h.locked(func() { h.finished = nil })
	h.untilNimbusSees("it is told again and again", func() bool { return len(h.finished) >= 2 })
	if pids := h.numbers("t", "pid", 2); len(pids) != 2 || !alive(pids[1]) {
		t.Errorf("the workers were %v", pids)
	}
	if !strings.Contains(h.stdout("t"), "stopped gracefully\ncontrols map[token:1]") {
		t.Errorf("the new worker lacks its credentials:\n%s", h.stdout("t"))
	}
}

func TestBlobsAreMappedAndUpdated(t *testing.T) {
	h := newHost(t, nil)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("weights"))
	h.check(w.Close())
	files := func(words, rules string) []gale.File {
		return []gale.File{
			{Blob: h.blob("dep-a.jar", []byte("classes")), LocalName: "dep-a.jar", Dependency: true},
			{Blob: h.blob("model", packed.Bytes()), LocalName: "model", Uncompress: true},
			{Blob: h.blob("rules", []byte(rules)), LocalName: "rules", WorkerRestart: true},
			{Blob: h.blob("words", []byte(words)), LocalName: "words.txt"},
		}
	}
	read := func(pattern string) string {
		content, _ := os.ReadFile(append(h.files(pattern), "")[0])
		return string(content)
	}
	work := h.offer("t", "", emptyJar)
	work.Files = files("first", "first")
	h.assign(work)
	pid := h.numbers("t", "pid", 1)[0]
	for pattern, want := range map[string]string{
		"code/*/dep-a.jar": "classes", "code/*/resources/dep-a.jar": "", "code/*/resources/model": "weights",
		"code/*/words.txt": "first", "workers/*/pids/work/words.txt": "first",
	} {
		if got := read(pattern); got != want {
			t.Errorf("%s holds %q, want %q", pattern, got, want)
		}
	}

	for _, words := range []string{"second", "third", "second", "fourth"} {
		work.Files = files(words, "first")
		h.assign(work)
		h.until("the worker has the "+words, func() bool { return read("code/*/resources/words.txt") == words })
	}
	h.until("old versions are gone", func() bool { return len(h.files("code/*/.blobs/*/*")) == 5 })
	work.Files = files("fourth", "first")
	work.Files[3].Blob.Version++
	h.assign(work)
	h.untilError("t", "keeps the old version", "words.txt")
	if read("code/*/words.txt") != "fourth" || !alive(pid) {
		t.Error("updates have disturbed the worker")
	}

	work.Files = files("fourth", "second")
	h.assign(work)
	h.numbers("t", "pid", 2)
	if read("code/*/resources/rules") != "second" || alive(pid) {
		t.Error("the worker was not restarted with the new rules")
	}

	for i, name := range []string{"../up", "resources", "stormjar.jar"} {
		work := h.offer(fmt.Sprint("bad", i), "", emptyJar)
		work.Files = []gale.File{{Blob: h.blob("k", []byte("x")), LocalName: name}}
		h.assign(work)
		h.untilError(work.ID, "choose another localname")
	}
}

func TestSupervisorService(t *testing.T) {
	h, ctx := newHost(t, conf.Config{conf.SupervisorWorkerTimeoutSecs.Name: 1}), t.Context()
	client := thrift.NewClient("tcp", fmt.Sprint("127.0.0.1:", h.self().ServerPort))
	defer client.Close()
	work := h.offer("t", "silent", emptyJar)
	beat := storm.HeartbeatArgs{Heartbeat: storm.SupervisorWorkerHeartbeat{StormID: "t", Executors: []storm.ExecutorInfo{{TaskStart: 2, TaskEnd: 2}}}}
	_, noWorker := storm.SendLocalWorkerHeartbeat.Call(ctx, client, beat)
	_, noAssignment := storm.GetLocalAssignmentForStorm.Call(ctx, client, storm.IDArgs{ID: "t"})
	if !strings.Contains(fmt.Sprint(noWorker), "has no worker") || !errors.As(noAssignment, new(*storm.NotAliveException)) {
		t.Errorf("got %v and %v", noWorker, noAssignment)
	}

	h.check(h.state.Assignments.Put(ctx, "t", cluster.Assignment{Assignment: work.Directive.Assignment, StartSecs: []int64{1}}, "ann", "dir"))
	if got, err := storm.GetLocalAssignmentForStorm.Call(ctx, client, storm.IDArgs{ID: "t"}); err != nil || len(got.ExecutorNodePort) != 2 || got.Owner != "ann" {
		t.Errorf("got %+v, %v", got, err)
	}

	// Once a worker has been heard, it has the short time-out in place of that for its start.
	h.assign(work)
	h.until("the silence after a heartbeat ends the worker", func() bool {
		_, _ = storm.SendLocalWorkerHeartbeat.Call(ctx, client, beat)
		_, err := storm.SendSupervisorAssignments.Call(ctx, client, storm.AssignmentsArgs{})
		h.check(err)
		backoff.Sleep(ctx, 2*report.Interval)
		errs, _ := h.state.Errors.Of(ctx, "t", "words")
		return len(errs) > 0
	})
	h.untilError("t", "no heartbeat")
	h.untilNimbusSees("a push has made the supervisor ask", func() bool { return h.fullPolls > 0 })
}
