package leader

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/nimbustest"
	"github.com/gale/gale/nimbus/internal/replica"
)

var check = nimbustest.Check

// A failingStore takes a number of writes, and then fails them all, as a killed process would.
type failingStore struct {
	store.Store
	writesLeft atomic.Int64
	// slow makes each listing of the supervisors take a second, and counts it.
	slow     atomic.Bool
	listings atomic.Int64
}

func (s *failingStore) Children(ctx context.Context, path string) ([]string, error) {
	if path == "/supervisors" && s.slow.Load() {
		s.listings.Add(1)
		time.Sleep(time.Second)
	}
	return s.Store.Children(ctx, path)
}

func (s *failingStore) write(f func() error) error {
	if s.writesLeft.Add(-1) < 0 {
		return errors.New("cut off")
	}
	return f()
}

func (s *failingStore) Put(ctx context.Context, path string, data []byte) error {
	return s.write(func() error { return s.Store.Put(ctx, path, data) })
}

func (s *failingStore) Delete(ctx context.Context, path string) error {
	return s.write(func() error { return s.Store.Delete(ctx, path) })
}

// A testCluster is a leader on a fake clock, with the supervisors a and b of two slots each.
type testCluster struct {
	*Leader
	t     *testing.T
	dir   string
	nodes *failingStore
	inbox *blobs.Inbox
	stop  func()
}

func inCluster(t *testing.T, body func(*testing.T, *testCluster)) {
	synctest.Test(t, func(t *testing.T) {
		w := &testCluster{t: t, dir: t.TempDir(), stop: func() {}}
		nodes, err := store.Open(t.Context(), conf.Config{conf.EmbeddedStore.Name: filepath.Join(w.dir, "db")}, slog.Default())
		check(t, err)
		defer nodes.Close()
		w.nodes = &failingStore{Store: nodes}
		w.inbox, err = blobs.NewInbox(filepath.Join(w.dir, "inbox"), nil)
		check(t, err)
		w.restart()
		defer func() { w.stop() }()
		w.join("a")
		w.join("b")
		body(t, w)
	})
}

func (w *testCluster) restart() {
	w.stop()
	w.nodes.writesLeft.Store(1 << 40)
	files, err := blobs.OpenStore(w.dir, "cluster")
	check(w.t, err)
	ctx, cancel := context.WithCancel(w.t.Context())
	state, self, log := cluster.New(w.nodes), cluster.Address{Host: "nimbus", Port: 6627}, slog.New(slog.DiscardHandler)
	l, err := Begin(ctx, Dependencies{
		Policy:  admission.Policy{Conf: conf.Defaults(), User: "tester", Dialect: dialect.Storm{}, Client: dialect.StormClient{}},
		Dialect: dialect.Storm{},
		State:   state, Blobs: &replica.Local{Store: files, State: state, Self: self, Log: log}, Self: self, Log: log,
	})
	check(w.t, err)
	go func() { _ = l.Run() }()
	w.Leader, w.stop = l, func() {
		cancel()
		synctest.Wait()
		check(w.t, files.Close())
	}
	synctest.Wait()
}

func (w *testCluster) join(id string) {
	s := cluster.Supervisor{ID: id, Host: id, Ports: []int32{1, 2}, Runtimes: []string{cluster.NativeRuntime}}
	check(w.t, w.deps.State.Supervisors.Announce(w.t.Context(), s, time.Now()))
	synctest.Wait()
}

func (w *testCluster) leave(id string) {
	check(w.t, w.nodes.Delete(w.t.Context(), "/supervisors/"+id))
	synctest.Wait()
}

func (w *testCluster) submit(name string) error {
	location, err := w.inbox.Begin(nil, time.Now())
	check(w.t, err)
	check(w.t, w.inbox.Append(location, nimbustest.Jar(w.t, "resources/main.py", nil), time.Now()))
	check(w.t, w.inbox.Finish(location, time.Now()))
	return w.Submitter.Submit(auth.Caller{}, nimbustest.Submission(name, location), w.inbox)
}

// pass lets seconds go by, in each of which these nodes report all of their workers.
func (w *testCluster) pass(seconds int, nodes ...string) {
	for range seconds {
		for _, node := range nodes {
			report := gale.ReportArgs{Node: node}
			for _, top := range w.Dispatcher.workOf(node).Topologies {
				for _, slot := range top.Directive.Assignment.Slots {
					if slot.Node == node {
						report.Workers = append(report.Workers, gale.WorkerReport{Worker: liveness.WorkerOf(top.ID, slot).WorkerID})
					}
				}
			}
			w.Workers.Report(report)
		}
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

// state gives a topology's status, and each slot with the epoch of its worker.
func (w *testCluster) state(name string) string {
	top, err := w.Topologies.Find(topologies.Ref{Name: name})
	if err != nil {
		return "gone"
	}
	text := top.Base.Status.String()
	for _, slot := range top.Assignment.Slots {
		text += fmt.Sprintf(" %s:%d@%d", slot.Node, slot.Port, slot.Since)
	}
	return text
}

func (w *testCluster) want(name, state string) {
	w.t.Helper()
	if got := w.state(name); got != state {
		w.t.Fatalf("%s is %q, want %q", name, got, state)
	}
}

func (w *testCluster) summary(name string) storm.TopologySummary {
	s, err := w.Summaries.Topology(topologies.Ref{Name: name})
	check(w.t, err)
	return s
}

// traces lists the nodes and blob directories that name a topology.
func (w *testCluster) traces(name string) (found []string) {
	for paths := []string{""}; len(paths) > 0; paths = paths[1:] {
		parent := paths[0]
		if parent == "" {
			parent = "/"
		}
		children, err := w.nodes.Children(w.t.Context(), parent)
		check(w.t, err)
		for _, child := range children {
			paths = append(paths, paths[0]+"/"+child)
			if strings.HasPrefix(child, name+"-") {
				found = append(found, paths[len(paths)-1])
			}
		}
	}
	check(w.t, filepath.WalkDir(filepath.Join(w.dir, "blobs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), "_"+name+"-") {
			found = append(found, path)
		}
		return err
	}))
	return found
}
