package supervisor

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
)

// behaviourEnv is the variable that tells a fake worker how to behave.
const behaviourEnv = "FAKE_BEHAVIOUR"

func TestMain(m *testing.M) {
	if path := os.Getenv(workerlink.SpecEnv); path != "" {
		if err := runFakeWorker(path); err != nil {
			panic(err)
		}
		return
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each fake worker would linger for a second
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// fakeWorker prints what happens to it, for the test to read.
type fakeWorker struct {
	errors   chan gale.TaskError
	profiles atomic.Pointer[[]workerlink.Profile]
}

func (*fakeWorker) Direct(d gale.Directive) { fmt.Println("active", d.Active) }

func (w *fakeWorker) Control(c workerlink.Controls) {
	w.profiles.Store(&c.Profiles)
	fmt.Println("controls", c.Credentials, c.Sampling)
}

func (w *fakeWorker) Profiled() []workerlink.Profile { return *w.profiles.Load() }

func (*fakeWorker) Stats() gale.WorkerStats {
	return gale.WorkerStats{Tasks: []gale.TaskStats{{Task: 2, Component: "words", Outputs: []gale.OutputStats{{Stream: "default", Emitted: 42}}}}}
}

func (w *fakeWorker) TakeErrors() (errs []gale.TaskError) {
	for len(w.errors) > 0 {
		errs = append(errs, <-w.errors)
	}
	return errs
}

func runFakeWorker(path string) error {
	spec, err := workerlink.ReadSpec(path)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(spec.BindHost, fmt.Sprint(spec.Port)))
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	w := &fakeWorker{errors: make(chan gale.TaskError, 1)}
	w.Control(spec.Controls)
	switch os.Getenv(behaviourEnv) {
	case "panic":
		fmt.Fprintln(os.Stderr, "chatter")
		panic("out of cheese")
	case "silent":
		time.Sleep(5 * time.Minute)
	case "ignore-sigterm":
		signal.Ignore(syscall.SIGTERM)
	case "error":
		w.errors <- gale.TaskError{Component: "words", Task: 2, TimeSecs: 1, Message: "bad word"}
	case "error-on-stop":
		stopped := ctx
		ctx, cancel = context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		context.AfterFunc(stopped, func() {
			w.errors <- gale.TaskError{Component: "words", Task: 2, TimeSecs: 1, Message: "last word"}
			cancel()
		})
	case "parent":
		// One family drops its environment, and the other leaves the process group.
		for _, leaves := range []bool{false, true} {
			child := exec.Command("/bin/sh", "-c", "/bin/sleep 300 & echo descendant $!; echo descendant $$; wait")
			child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: leaves}
			if !leaves {
				child.Env = []string{}
			}
			if err := child.Start(); err != nil {
				return err
			}
		}
	}
	fmt.Println("pid", os.Getpid())
	fmt.Println("incarnation", spec.Incarnation)
	defer fmt.Println("stopped gracefully")
	return workerlink.Run(ctx, spec, w, slog.Default())
}

// host is a supervisor under test, with a Nimbus that the test controls.
type host struct {
	*testing.T
	cfg   conf.Config
	port  int32
	store store.Store
	state *cluster.State
	stop  func()

	mu        sync.Mutex
	work      gale.Work
	blobs     map[string][]byte
	unsent    map[string][]byte
	downloads int
	reports   []gale.WorkerReport
	exits     []gale.ExitArgs
	finished  []storm.ProfileAction
	outcome   gale.ProfileOutcome
	// fullPolls counts the questions for work that want an answer at once.
	fullPolls int
}

func newHost(t *testing.T, settings conf.Config) *host {
	t.Parallel()
	return newSerialHost(t, settings)
}

// slotPorts counts the ports that hosts have tried.
var slotPorts atomic.Int32

func newSerialHost(t *testing.T, settings conf.Config) *host {
	h := &host{T: t, blobs: map[string][]byte{}, unsent: map[string][]byte{}}
	dir := t.TempDir()
	// The slot's port is free while no worker runs, so it must lie below the range that other sockets are given.
	h.until("a port is free", func() bool {
		h.port = 20000 + (int32(os.Getpid()%100)*100+slotPorts.Add(1))%10000
		_, err := process.ProbePort(fmt.Sprint("127.0.0.1:", h.port))
		return err == nil
	})
	h.cfg = conf.Merge(conf.Config{
		conf.StormLocalDir.Name:        dir,
		conf.StormLogDir.Name:          filepath.Join(dir, "logs"),
		conf.EmbeddedStore.Name:        filepath.Join(dir, "store.db"),
		conf.BindHost.Name:             "127.0.0.1",
		conf.NimbusSeeds.Name:          "127.0.0.1",
		conf.NimbusThriftPort.Name:     h.serveNimbus(),
		conf.SupervisorSlotsPorts.Name: h.port,
		conf.SupervisorThriftPort.Name: 0,
	}, settings)
	h.store = storetest.Open(t, h.cfg)
	h.state = cluster.New(h.store)
	h.start()
	t.Cleanup(func() {
		h.stop()
		real, _ := filepath.EvalSymlinks(dir)
		process.KillMarked(func(mark string) bool { return strings.HasPrefix(mark, real+"/") })
	})
	return h
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) listen(port int32) net.Listener {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	h.check(err)
	return l
}

func portOf(l net.Listener) int32 { return int32(l.Addr().(*net.TCPAddr).Port) }

func (h *host) background(f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := f(ctx); err != nil {
			h.Error(err)
		}
	})
	return func() { cancel(); wg.Wait() }
}

func (h *host) start() {
	h.stop = h.background(func(ctx context.Context) error { return Run(ctx, h.cfg) })
}

func (h *host) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func answer[A, R any](h *host, s *thrift.Server, m thrift.Method[A, R], f func(A) R) {
	thrift.Handle(s, m, func(_ context.Context, args A) (result R, _ error) {
		h.locked(func() { result = f(args) })
		return result, nil
	})
}

func (h *host) serveNimbus() int32 {
	listener, s := h.listen(0), &thrift.Server{}
	answer(h, s, storm.GetLeader, func(thrift.Void) storm.NimbusSummary {
		return storm.NimbusSummary{Host: "127.0.0.1", Port: portOf(listener), IsLeader: true}
	})
	answer(h, s, gale.ReportWorkers, func(a gale.ReportArgs) (v gale.ReportResult) { h.reports = a.Workers; return v })
	answer(h, s, gale.ReportExit, func(a gale.ExitArgs) (v thrift.Void) { h.exits = append(h.exits, a); return v })
	answer(h, s, gale.ReportProfile, func(a gale.ReportProfileArgs) (v thrift.Void) {
		h.finished, h.outcome = append(h.finished, a.Outcome.Request.Action), a.Outcome
		return v
	})
	answer(h, s, storm.BeginBlobDownload, func(a storm.KeyArgs) storm.BeginDownloadResult {
		h.downloads++
		h.unsent[a.Key] = h.blobs[a.Key]
		return storm.BeginDownloadResult{Session: a.Key, Version: blobVersion(h.blobs[a.Key]), DataSize: new(int64(len(h.blobs[a.Key])))}
	})
	answer(h, s, storm.DownloadBlobChunk, func(a storm.SessionArgs) []byte {
		defer delete(h.unsent, a.Session)
		return h.unsent[a.Session]
	})
	thrift.Handle(s, gale.AwaitWork, func(ctx context.Context, a gale.AwaitWorkArgs) (work gale.Work, _ error) {
		if a.WaitMillis == 0 {
			h.locked(func() { h.fullPolls++ })
		}
		for backoff.Sleep(ctx, 5*time.Millisecond) {
			h.locked(func() { work = h.work })
			if work.Digest != 0 && work.Digest != a.Known {
				return work, nil
			}
		}
		return work, ctx.Err()
	})
	h.Cleanup(h.background(func(ctx context.Context) error { return s.Serve(ctx, listener) }))
	return portOf(listener)
}

func blobVersion(data []byte) int64 {
	hash := stormwire.NewBlobHash()
	_, _ = hash.Write(data)
	return int64(hash.Sum32())
}

var topology = model.Topology{Components: []model.Component{{ID: "words", Role: model.Spout, Kind: model.Go}}}

// emptyJar is a zip file's end record.
var emptyJar = append([]byte("PK\x05\x06"), make([]byte, 18)...)

// scriptJar is a Go topology's jar whose binary is a shell script.
func (h *host) scriptJar(script string, contents jar.Contents) []byte {
	binary := filepath.Join(h.TempDir(), "binary")
	h.check(os.WriteFile(binary, []byte("#!/bin/sh\n"+script), 0o600))
	contents.Binaries = map[string]string{runtime.GOOS + "/" + runtime.GOARCH: binary}
	var packed bytes.Buffer
	h.check(jar.Pack(&packed, contents))
	return packed.Bytes()
}

// offer makes a topology's blobs available, and returns its work for the host's slot.
func (h *host) offer(id, behaviour string, archive []byte) gale.TopologyWork {
	wire, err := stormwire.FromModel(&topology)
	h.check(err)
	code, err := stormwire.Encode(&wire)
	h.check(err)
	cfg, err := stormwire.EncodeConf(conf.Config{conf.TopologyEnvironment.Name: map[string]any{behaviourEnv: behaviour}})
	h.check(err)
	return gale.TopologyWork{
		ID: id, Name: id,
		Tasks: []model.ComponentTasks{{Component: "__acker", First: 1, Last: 1}, {Component: "words", First: 2, Last: 2}},
		Directive: gale.Directive{Active: true, Assignment: gale.Assignment{Epoch: 1, Slots: []gale.Slot{
			{Node: h.self().ID, Port: h.port, Since: 1, Executors: []model.Executor{{First: 1, Last: 1}, {First: 2, Last: 2}}},
		}}},
		Jar: h.blob(id+".jar", archive), Code: h.blob(id+".code", code), Conf: h.blob(id+".conf", cfg),
	}
}

func (h *host) blob(key string, data []byte) gale.Blob {
	h.locked(func() { h.blobs[key] = data })
	return gale.Blob{Key: key, Version: blobVersion(data)}
}

func (h *host) assign(work ...gale.TopologyWork) {
	h.locked(func() { h.work = gale.Work{Digest: time.Now().UnixNano(), Topologies: work} })
}

// launch runs a fake worker, and returns its process id.
func (h *host) launch(id, behaviour string) (gale.TopologyWork, int) {
	work := h.offer(id, behaviour, emptyJar)
	h.assign(work)
	return work, h.numbers(id, "pid", 1)[0]
}

func (h *host) until(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("it never came about that", what)
		}
	}
}

func (h *host) untilNimbusSees(what string, holds func() bool) {
	h.Helper()
	h.until(what, func() (ok bool) {
		h.locked(func() { ok = holds() })
		return ok
	})
}

func (h *host) self() cluster.Supervisor {
	var all []cluster.Supervisor
	h.until("the supervisor is announced", func() bool {
		all, _ = h.state.Supervisors.All(h.Context())
		return len(all) == 1
	})
	return all[0]
}

func (h *host) stdout(id string) string {
	text, _ := os.ReadFile(filepath.Join(artifacts.Dir(h.cfg, id, h.port), artifacts.Stdout))
	return string(text)
}

func (h *host) untilPrinted(id, text string) {
	h.Helper()
	h.until("a worker prints "+text, func() bool { return strings.Contains(h.stdout(id), text) })
}

// numbers waits until a topology's workers have printed count numbers under a label.
func (h *host) numbers(id, label string, count int) (found []int) {
	h.Helper()
	h.until("workers print "+label, func() bool {
		found = nil
		for line := range strings.Lines(h.stdout(id)) {
			if n, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, label))); err == nil {
				found = append(found, n)
			}
		}
		return len(found) >= count
	})
	return found
}

func (h *host) untilError(id string, parts ...string) (text string) {
	h.Helper()
	h.until("an error is stored", func() bool {
		errs, _ := h.state.Errors.Of(h.Context(), id, "words")
		if len(errs) > 0 {
			text = errs[len(errs)-1].Error
		}
		return text != ""
	})
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("the error lacks %q:\n%s", part, text)
		}
	}
	return text
}

func (h *host) files(pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(conf.StormLocalDir.Get(h.cfg), localdir.Name, pattern))
	return found
}

// alive counts a zombie as dead, since nothing may reap orphans where tests run.
func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !bytes.Contains(stat, []byte(") Z "))
	}
	return syscall.Kill(pid, 0) == nil
}

func (h *host) untilDead(pids ...int) {
	h.Helper()
	for _, pid := range pids {
		h.until(fmt.Sprint("process ", pid, " ends"), func() bool { return !alive(pid) })
	}
}
