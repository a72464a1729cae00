package nimbus

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = nimbustest.Check

// A running is a Nimbus on loopback, with its log.
type running struct {
	t       *testing.T
	cfg     conf.Config
	address string
	client  *nimbusclient.Client
	stop    func()

	mu  sync.Mutex
	log strings.Builder
}

func newCluster(t *testing.T) conf.Config {
	dir := t.TempDir()
	return conf.Config{
		conf.StormLocalDir.Name: dir, conf.EmbeddedStore.Name: filepath.Join(dir, "db"),
		conf.BindHost.Name: "127.0.0.1", conf.NimbusSeeds.Name: "127.0.0.1",
	}
}

// start returns once a Nimbus leads, be it this one or another.
func start(t *testing.T, layers ...conf.Config) *running {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	portKey := conf.NimbusThriftPort.Name
	if conf.IsJStorm(conf.Merge(layers...)) {
		portKey = "gale.nimbus.storm.port"
	}
	cfg := conf.Merge(conf.Defaults(), conf.Merge(layers...), conf.Config{portKey: listener.Addr().(*net.TCPAddr).Port})
	n := &running{t: t, cfg: cfg, address: listener.Addr().String(), client: nimbusclient.New(cfg)}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, cfg, listener, slog.New(slog.NewTextHandler(n, nil))) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
		n.client.Close()
	})
	t.Cleanup(n.stop)
	until(t, "a leader", func() bool {
		_, err := storm.GetClusterInfo.Call(ctx, n.client, thrift.Void{})
		return err == nil
	})
	return n
}

func (n *running) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

// logged reports whether text was logged since it last was.
func (n *running) logged(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	found := strings.Contains(strings.ReplaceAll(n.log.String(), `\"`, `"`), text)
	if found {
		n.log.Reset()
	}
	return found
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

// call makes a call that must succeed.
func call[A, R any](n *running, m thrift.Method[A, R], args A) R {
	n.t.Helper()
	result, err := m.Call(n.t.Context(), n.client, args)
	check(n.t, err)
	return result
}

func (n *running) upload(jar []byte) string {
	n.t.Helper()
	location, err := n.client.Upload(n.t.Context(), bytes.NewReader(jar))
	check(n.t, err)
	return location
}

func (n *running) submission(name string) storm.SubmitArgs {
	return nimbustest.Submission(name, n.upload(nimbustest.Jar(n.t, "resources/main.py", nil)))
}

// refused makes a call that must fail with an E that holds this text.
func refused[E error, A, R any](n *running, m thrift.Method[A, R], args A, text string) {
	n.t.Helper()
	_, err := m.Call(n.t.Context(), n.client, args)
	if !errors.As(err, new(E)) || !strings.Contains(err.Error(), text) {
		n.t.Errorf("%s gave the %T %[2]q, want a %T with %q", m.Name, err, *new(E), text)
	}
}

// join adds the supervisor "node" on "host", with the slots 6700 and 6701.
func (n *running) join() {
	n.t.Helper()
	check(n.t, openState(n.t, n.cfg).Supervisors.Announce(n.t.Context(), cluster.Supervisor{
		ID: "node", Host: "host", Ports: []int32{6700, 6701}, Runtimes: []string{cluster.NativeRuntime},
		Resources: map[string]float64{cluster.CPU: 400, cluster.Memory: 4096},
	}, time.Now()))
	until(n.t, "the supervisor", func() bool { return len(call(n, storm.GetClusterInfo, thrift.Void{}).Supervisors) == 1 })
}

// awaitWork returns the work of "node", which must differ from what is known.
func (n *running) awaitWork(known int64) gale.Work {
	n.t.Helper()
	work := call(n, gale.AwaitWork, gale.AwaitWorkArgs{Node: "node", Known: known, WaitMillis: 60000})
	if work.Digest == known {
		n.t.Fatal("the work has not changed")
	}
	return work
}

func openState(t *testing.T, cfg conf.Config) *cluster.State {
	state, err := layouts.Open(t.Context(), openStore(t, cfg), cfg)
	check(t, err)
	return state
}

func openStore(t *testing.T, cfg conf.Config) store.Store {
	nodes, err := store.Open(t.Context(), cfg, slog.Default())
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	return nodes
}
