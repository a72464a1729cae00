package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/process"
)

// isStock reports whether the worker is a JVM of Storm or JStorm.
func (o order) isStock() bool { return jvm.Family(o.Work.Runtime) != "" }

// launcher returns nil for a native worker, and for a family whose files cannot be used.
func (n *node) launcher(o order) jvm.Launcher { return n.launchers[jvm.Family(o.Work.Runtime)] }

func (n *node) stockWorker(id string, o order) jvm.Worker {
	slot := o.slot(n.id)
	slot.Port = o.Port
	return jvm.Worker{ID: id, Work: o.Work, Slot: slot, SupervisorPort: n.serverPort}
}

func stockCode(t *code.Topology) jvm.Code { return jvm.Code{Dir: t.Dir, Conf: t.Conf} }

// runtimes looks afresh each time, so that a new install needs no restart.
func (n *node) runtimes() []string {
	if conf.EmbeddedStore.Get(n.cfg) != "" {
		return []string{cluster.NativeRuntime} // A stock worker needs ZooKeeper.
	}
	usable := slices.DeleteFunc(jvm.Runtimes(jvm.Installs(n.cfg)), func(runtime string) bool { return n.launchers[jvm.Family(runtime)] == nil })
	return append([]string{cluster.NativeRuntime}, usable...)
}

func (n *node) startStock(ctx context.Context, w *worker, topology *code.Topology, env []string, stdout, workerLog *os.File) error {
	launcher := n.launcher(w.order)
	install, installed := jvm.Choose(jvm.Installs(n.cfg), w.Work.Runtime)
	if !installed || launcher == nil {
		return fmt.Errorf("this supervisor cannot run %s: list an install in %s, or run gale runtime install %[1]s", w.Work.Runtime, conf.RuntimeHomes.Name)
	}
	if _, err := exec.LookPath(install.Java); err != nil {
		return fmt.Errorf("%w: install Java, and set JAVA_HOME or %s", err, conf.RuntimeJavaHomes.Name)
	}
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	stderr, err := n.openLog(w.owner, artifacts.Dir(n.cfg, w.Work.ID, w.Port), artifacts.JVMStderr)
	if err != nil {
		return err
	}
	defer stderr.Close()
	stderrStart, err := stderr.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	n.mu.Lock()
	w.Silence, w.StderrStart = w.limits.Heartbeat, &stderrStart
	n.mu.Unlock()
	if err := writeJSON(filepath.Join(w.dir, recordFile), w.record); err != nil {
		return err
	}
	stock := n.stockWorker(w.id, w.order)
	if err := launcher.Localize(stock, stockCode(topology)); err != nil {
		return err
	}
	command, err := launcher.Command(stock, stockCode(topology), install)
	if err != nil {
		return err
	}
	if w.owner != nil && command.Writes == nil {
		return fmt.Errorf("the workers of %s cannot run as another user; remove %s to run them", w.Work.Runtime, conf.RunWorkerAsUser.Name)
	}
	if err := errors.Join(w.owner.GrantRead(command.Reads...), w.owner.GrantWrite(command.Writes...)); err != nil {
		return err
	}
	options, dropped, err := jvm.FilterGCFlags(ctx, install.Java, command.Options)
	if err != nil {
		return err
	}
	if len(dropped) > 0 {
		for _, log := range []*slog.Logger{w.log, slog.New(slog.NewTextHandler(workerLog, nil))} {
			log.Warn("leaving out collector flags that this JVM lacks", "java", install.Java, "flags", strings.Join(dropped, " "))
		}
	}
	w.group, err = process.Start(func() *exec.Cmd {
		cmd := exec.Command(install.Java, slices.Concat(options, command.Args)...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = command.Dir, stdout, stderr
		cmd.Env = slices.Concat(env, command.Env, []string{"PWD=" + cmd.Dir})
		return cmd
	}, w.dir, n.confinement(w.order, w.owner, topology.Conf))
	return err
}

// removeStock deletes what a worker that has ended has left in its family's folders.
func (n *node) removeStock(id string, o order) error {
	if launcher := n.launcher(o); launcher != nil {
		return launcher.Remove(n.stockWorker(id, o))
	}
	return nil
}

// readStockBeats looks at the files in which stock workers show that they live.
func (n *node) readStockBeats(ctx context.Context) {
	seen := map[string]time.Time{}
	for backoff.Sleep(ctx, relayInterval) {
		previous := seen
		seen = map[string]time.Time{}
		for _, s := range n.sightings() {
			launcher := n.launcher(s.order)
			if launcher == nil {
				continue
			}
			seen[s.id] = launcher.LastHeartbeat(n.stockWorker(s.id, s.order))
			if seen[s.id].IsZero() || seen[s.id].Equal(previous[s.id]) {
				continue
			}
			n.mu.Lock()
			if r := n.runners[s.Port]; r != nil && n.workers[s.id] != nil {
				n.workers[s.id].heard = true
				r.machine.Heartbeat(time.Now())
				wake(r.changed)
			}
			n.mu.Unlock()
		}
	}
}
