// Package supervisor runs the workers that Nimbus assigns to one host.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/supervisor/internal/cgroup"
	"github.com/gale/gale/supervisor/internal/code"
)

// The supervisor's files lie in a folder of their own. Only those of stock
// workers lie where a Java supervisor in the same storm.local.dir keeps them.
const (
	ownFolder     = "gale-supervisor"
	lockFile      = "lock"
	idFile        = "id"
	socketFile    = "link.sock"
	codeFolder    = "code"
	workersFolder = "workers"
)

// Run is a supervisor until ctx ends. It logs to slog's default logger. Its
// workers run on afterwards, and the next supervisor with the same
// storm.local.dir adopts them.
//
// The worker of a topology that has only shell components is this program, started
// again with GALE_WORKER_SPEC set. It must then call worker.Main, with nil if it has no connectors.
func Run(ctx context.Context, cfg conf.Config) (err error) {
	// A stop may come in any step of the start.
	defer func() {
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = nil
		}
	}()
	cfg, err = conf.Check(cfg)
	if err != nil {
		return err
	}
	if err := conf.CheckProtection(cfg); err != nil {
		return err
	}
	// Workers, which are told of the folders, run in another.
	for _, key := range []conf.Key[string]{conf.StormLogDir, conf.StormLocalDir} {
		cfg[key.Name], err = filepath.Abs(key.Get(cfg))
		if err != nil {
			return err
		}
	}
	dir, lock, err := claimFolder(conf.StormLocalDir.Get(cfg))
	if err != nil {
		return err
	}
	defer lock.Close()
	n, err := newNode(cfg, dir)
	if err != nil {
		return err
	}
	defer n.nimbus.Close()
	s, err := store.Open(ctx, cfg, n.log)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer s.Close()
	n.state, err = layouts.Open(ctx, s, cfg)
	if err != nil {
		return err
	}
	return n.run(ctx)
}

// claimFolder returns the real path, because workers are recognised by their folder's name.
func claimFolder(localDir string) (string, *flock.Flock, error) {
	dir, err := filepath.Abs(filepath.Join(localDir, ownFolder))
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(dir, workersFolder), 0o700), os.MkdirAll(filepath.Join(dir, faultsFolder), 0o700))
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", conf.StormLocalDir.Name, err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if ok, err := lock.TryLock(); err != nil {
		return "", nil, err
	} else if !ok {
		return "", nil, fmt.Errorf("another supervisor uses %s; stop it, or give this one another %s", dir, conf.StormLocalDir.Name)
	}
	return dir, lock, nil
}

// node is one run of a supervisor.
type node struct {
	cfg           conf.Config
	id, host, dir string
	ports         []int
	log           *slog.Logger
	started       time.Time
	nimbus        *nimbusclient.Client
	state         *cluster.State
	code          *code.Cache
	serverPort    int32
	access
	faultSpooled, pushed chan struct{}
	// draining is closed to make each slot's runner return once its slot is empty.
	draining chan struct{}
	running  sync.WaitGroup
	// launchers are by family. foundlings wait for Nimbus's first answer.
	launchers  map[string]jvm.Launcher
	foundlings []foundling
	// sharesID says that a Java supervisor would take the same id.
	sharesID bool
	// cgroups is nil unless workers get control groups.
	cgroups *cgroup.Parent

	// mu also guards the marked fields of runners and workers. It is never held during I/O.
	mu      sync.Mutex
	runners map[int32]*runner
	workers map[string]*worker
	// vouched counts, by topology, the calls of a site's Vouch that are not done.
	vouched map[string]int
	serial  int64
}

func newNode(cfg conf.Config, dir string) (_ *node, err error) {
	n := &node{
		cfg:          cfg,
		dir:          dir,
		ports:        conf.SlotPorts(cfg),
		log:          slog.With("daemon", "supervisor"),
		started:      time.Now(),
		faultSpooled: make(chan struct{}, 1),
		pushed:       make(chan struct{}, 1),
		draining:     make(chan struct{}),
		runners:      map[int32]*runner{},
		workers:      map[string]*worker{},
	}
	n.host, err = conf.DaemonHost(cfg, conf.SupervisorUseIP)
	if err != nil {
		return nil, err
	}
	if err = n.prepareIsolation(); err != nil {
		return nil, err
	}
	if err = n.readEstates(); err != nil {
		return nil, err
	}
	if err = n.secure(); err != nil {
		return nil, err
	}
	n.nimbus = nimbusclient.New(cfg)
	n.code = code.NewCache(filepath.Join(dir, codeFolder), n.nimbus)
	return n, nil
}

func loadID(file, inherited string) (string, error) {
	stored, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		id := cmp.Or(inherited, uuid.NewString())
		return id, renameio.WriteFile(file, []byte(id+"\n"), 0o600)
	} else if err != nil {
		return "", err
	}
	id := strings.TrimSpace(string(stored))
	// Storm adds an address to its UUID.
	if uuid.Validate(id[:min(len(id), len(uuid.Nil.String()))]) != nil && (id != inherited || id == "") {
		return "", fmt.Errorf("%s holds no id; delete it to join the cluster as a new supervisor", file)
	}
	return id, nil
}

func (n *node) run(ctx context.Context) error {
	if err := n.requirePredecessorGone(ctx); err != nil {
		return err
	}
	service, err := n.listen()
	if err != nil {
		return err
	}
	defer service.Close()
	adopted, err := n.adopt()
	if err != nil {
		return err
	}
	listener, err := workerlink.Listen(filepath.Join(n.dir, socketFile))
	if err != nil {
		return err
	}
	if conf.RunWorkerAsUser.Get(n.cfg) {
		// A worker shows who it is by its id, which other accounts cannot read.
		if err := os.Chmod(filepath.Join(n.dir, socketFile), 0o666); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	n.log.Info("started", "id", n.id, "host", n.host, "ports", n.ports, "adopted", len(adopted))

	// Slots and the link outlast ctx, for as long as workers are being stopped.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	for _, w := range adopted {
		n.startRunner(life, w.Port, w)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return workerlink.Serve(life, listener, n, n.log) })
	group.Go(func() error { n.storeFaults(life); return nil })
	group.Go(func() error { return n.serve(ctx, service) })
	group.Go(func() error { return n.watchHealth(ctx) })
	for _, loop := range []func(context.Context){n.announce, n.relayBeats, n.storeBeats, n.readStockBeats, n.finishProfiles, n.tidyLogs} {
		group.Go(func() error { loop(ctx); return nil })
	}
	n.followNimbus(ctx, life)

	if conf.SupervisorStopsWorkers.Get(n.cfg) || errors.As(context.Cause(ctx), new(unhealthyError)) {
		n.want(life, nil)
		close(n.draining)
		defer time.AfterFunc(n.limits(nil).Grace+maxKillWait, end).Stop()
	} else {
		end()
	}
	n.running.Wait()
	end()
	return group.Wait()
}

// maxKillWait bounds the wait for a worker that even SIGKILL does not end.
const maxKillWait = 10 * time.Second

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
