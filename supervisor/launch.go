package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/process"
)

var errPortTaken = errors.New("another process listens on its port")

func (n *node) launch(ctx context.Context, o order) (*worker, error) {
	if id := o.Work.ID; !filepath.IsLocal(id) || filepath.Base(id) != id {
		return nil, fmt.Errorf("the topology id %q cannot name a folder", id)
	}
	if err := n.checkPort(o.Port); err != nil {
		return nil, err
	}
	owner, err := n.admitOwner(ctx, o)
	if err != nil {
		return nil, err
	}
	logDir := artifacts.Dir(n.cfg, o.Work.ID, o.Port)
	stdout, err := n.openLog(owner, logDir, artifacts.Stdout)
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := n.openLog(owner, logDir, artifacts.Stderr)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	defer n.code.Hold(o.Work)()
	var env []string
	topology, err := n.code.Fetch(ctx, o.Work, func(t *code.Topology) (err error) {
		if err := errors.Join(conf.CheckTransport(n.cfg, t.Conf), owner.GrantRead(t.Dir)); err != nil {
			return err
		}
		env, err = prepare(ctx, site{Topology: t, Host: n.cfg, Owner: owner, OwnersDir: n.ownersDir(o), Slot: o.slot(n.id), Log: stderr, Vouch: n.voucher(o)}, o.preparers())
		return err
	})
	if err != nil {
		return nil, err
	}
	logStart, err := stderr.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	w := n.register(uuid.NewString(), record{Version: recordVersion, order: o, Incarnation: n.nextSerial(), LogStart: logStart, Spouts: topology.Spouts()})
	w.limits, w.owner = n.limits(topology.Conf), owner
	if err := owner.Do(func() error { return artifacts.WriteReaders(logDir, w.id, o.Work.Owner, topology.Conf) }); err != nil {
		w.log.Warn("cannot note who may read a worker's logs", "error", err)
	}
	if o.isStock() {
		err = n.startStock(ctx, w, topology, env, stdout, stderr)
	} else {
		err = n.start(w, topology, env, stdout, stderr)
	}
	if err != nil {
		n.forget(w)
		return nil, err
	}
	err = errors.Join(
		writeJSON(filepath.Join(w.dir, identityFile), w.group.Identity),
		owner.Do(func() error {
			return renameio.WriteFile(filepath.Join(logDir, artifacts.Pid), []byte(strconv.Itoa(w.group.Pid)), 0o640, renameio.WithTempDir(logDir))
		}))
	if err != nil {
		w.log.Warn("cannot store a worker's process id", "error", err)
	}
	return w, nil
}

// nextSerial follows the clock, so that it also rises across the supervisor's restarts.
func (n *node) nextSerial() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.serial = max(n.serial+1, time.Now().UnixMilli())
	return n.serial
}

func (n *node) checkPort(port int32) error {
	_, err := process.ProbePort(net.JoinHostPort(conf.BindHost.Get(n.cfg), strconv.Itoa(int(port))))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop that one, or change %s", errPortTaken, conf.SupervisorSlotsPorts.Name)
	}
	return err
}

// openLog returns a file, not a pipe, which would break with the supervisor's end.
// A worker rotates its own logs, but one in a crash loop may never get to that.
func (n *node) openLog(owner *account.Account, dir, name string) (f *os.File, err error) {
	err = owner.Do(func() error {
		f, err = logfile.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := logfile.PolicyOf(n.cfg).Tend(f, f.Name()); err != nil {
			n.log.Warn("cannot rotate a log", "error", err)
		}
		return nil
	})
	return f, err
}

func (n *node) start(w *worker, topology *code.Topology, env []string, stdout, stderr *os.File) error {
	program, args, err := command(topology)
	if err != nil {
		return err
	}
	spec, specPath := n.spec(w, topology), filepath.Join(w.dir, specFile)
	if err := errors.Join(os.MkdirAll(spec.PidDir, 0o700), writeJSON(specPath, spec), writeJSON(filepath.Join(w.dir, recordFile), w.record)); err != nil {
		return err
	}
	if err := errors.Join(w.owner.GrantRead(w.dir, specPath), w.owner.GrantWrite(spec.PidDir)); err != nil {
		return err
	}
	if err := w.owner.Do(func() error { return linkFiles(spec, topology, w.Work.Files) }); err != nil {
		return err
	}
	w.group, err = process.Start(func() *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = topology.ResourceDir, stdout, stderr
		cmd.Env = slices.Concat(env, []string{"PWD=" + cmd.Dir, workerlink.SpecEnv + "=" + specPath})
		return cmd
	}, w.dir, n.confinement(w.order, w.owner, topology.Conf))
	return err
}

func command(topology *code.Topology) (program string, args []string, err error) {
	if topology.Manifest == nil {
		program, err = os.Executable()
		if _, gone := os.Stat(program); gone != nil && runtime.GOOS == "linux" {
			program = "/proc/self/exe" // an upgrade has deleted this release
		}
		return program, []string{"worker"}, err
	}
	program, err = topology.Manifest.Binary(topology.ResourceDir, runtime.GOOS, runtime.GOARCH)
	return program, topology.Manifest.Args, err
}

func (n *node) spec(w *worker, topology *code.Topology) *workerlink.Spec {
	return &workerlink.Spec{
		Versions:        workerlink.Versions,
		TopologyID:      w.Work.ID,
		TopologyName:    w.Work.Name,
		WorkerID:        w.id,
		Node:            n.id,
		Port:            w.Port,
		Incarnation:     w.Incarnation,
		BindHost:        conf.BindHost.Get(n.cfg),
		Socket:          filepath.Join(n.dir, socketFile),
		Nimbuses:        n.nimbus.Addresses(),
		NimbusRoute:     n.nimbusRoute(),
		ResourceDir:     topology.ResourceDir,
		PidDir:          filepath.Join(w.dir, pidsFolder),
		CheckpointDir:   filepath.Join(n.ownersDir(w.order), checkpointsFolder),
		LogDir:          artifacts.Dir(n.cfg, w.Work.ID, w.Port),
		LogPolicy:       logfile.PolicyOf(n.cfg),
		HeldFile:        filepath.Join(w.dir, heldFile),
		StopGraceMillis: w.limits.Grace.Milliseconds(),
		Conf:            topology.Conf,
		Topology:        *topology.Model,
		Tasks:           w.Work.Tasks,
		Directive:       w.Work.Directive,
		Controls:        w.controls(),
	}
}
