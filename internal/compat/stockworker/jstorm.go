package stockworker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/javaser"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift/gale"
)

// topologyFile, in a worker's directory, names the worker's topology. JStorm itself records that only in the
// heartbeats, which a starting worker has not written yet.
const topologyFile = "gale-topology"

// JStorm is the [jvm.Launcher] of JStorm 2. It uses the same directories as Storm, but its local state holds
// serialized Java objects.
//
// A JStorm worker kills every process whose id it finds in its own pids directory when it starts. That directory
// is therefore always new, and gale writes no id there.
type JStorm struct{ storm *Storm }

// NewJStorm returns the launcher of a supervisor whose storm.local.dir and storm.log.dir are absolute.
func NewJStorm(cfg conf.Config) JStorm { return JStorm{NewStorm(cfg)} }

// Family implements [jvm.Launcher].
func (JStorm) Family() string { return jvm.JStorm }

// readJava decodes the latest version into v, if there is one. Like JStorm, it skips the empty file that a power
// cut leaves.
func (l versionedStore) readJava(v any) error {
	versions, err := l.versions()
	for i := len(versions) - 1; i >= 0 && err == nil; i-- {
		var data []byte
		data, err = l.content(versions[i])
		if len(data) > 0 {
			if err = jstormwire.Decode(data, v); err != nil {
				return fmt.Errorf("%s is not the state of JStorm 2: %w", l.file(versions[i]), err)
			}
			return nil
		}
	}
	return err
}

func (j JStorm) readSupervisorID() (string, error) {
	var state struct {
		ID string `json:"supervisor-id"`
	}
	err := j.storm.state().readJava(&state)
	return state.ID, err
}

type jstormHeartbeat struct {
	TopologyID string
	TaskIDs    []int32
	Port       int32
}

// lastHeartbeat returns a worker's last heartbeat, or the zero value. The worker keeps deleting old versions, so a
// read that finds its file gone is tried again.
func (j JStorm) lastHeartbeat(id string) jstormHeartbeat {
	var state struct {
		Beat jstormHeartbeat `json:"worker-heartbeat"`
	}
	for range 3 {
		if err := versionedStore(filepath.Join(j.storm.workerDir(id), "heartbeats")).readJava(&state); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return state.Beat
}

func (j JStorm) workerIDs() (ids []string) {
	entries, _ := os.ReadDir(j.storm.workerDir(""))
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

// ReadLocalState implements [jvm.Launcher]. JStorm keeps no list of its workers, so they are found by their
// heartbeats.
func (j JStorm) ReadLocalState() (state jvm.LocalState, err error) {
	state.Node, err = j.readSupervisorID()
	if err != nil {
		return state, err
	}
	for _, id := range j.workerIDs() {
		heartbeat := j.lastHeartbeat(id)
		if heartbeat.Port == 0 {
			continue
		}
		found := jvm.RecordedWorker{Worker: jvm.Worker{ID: id, Work: gale.TopologyWork{ID: heartbeat.TopologyID}, Slot: gale.Slot{Node: state.Node, Port: heartbeat.Port}}}
		for _, task := range heartbeat.TaskIDs {
			found.Slot.Executors = append(found.Slot.Executors, model.Executor{First: task, Last: task})
		}
		found.Pids = j.storm.pids(id)
		state.Workers = append(state.Workers, found)
	}
	return state, nil
}

func (j JStorm) distDir(topologyID string) string {
	return filepath.Join(j.storm.distRoot(), topologyID)
}

// Localize implements [jvm.Launcher]. A topology's workers share one copy of its files, which each reads when it
// starts, so the copy is that of the worker that was localized last.
func (j JStorm) Localize(w jvm.Worker, code jvm.Code) error {
	j.storm.mu.Lock()
	defer j.storm.mu.Unlock()
	dir, dist := j.storm.workerDir(w.ID), j.distDir(w.Work.ID)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	logs := artifacts.Dir(j.storm.cfg, w.Work.ID, w.Slot.Port)
	if err := errors.Join(j.storeSupervisorID(w.Slot.Node), j.storm.makePrivate(dist), os.MkdirAll(filepath.Join(dir, "pids"), 0o755), os.MkdirAll(logs, 0o750)); err != nil {
		return err
	}
	errs := []error{os.WriteFile(filepath.Join(dir, topologyFile), []byte(w.Work.ID), 0o644), renameio.Symlink(logs, filepath.Join(dir, "artifacts"))}
	// Shell children run in the resources, which are therefore replaced only with the jar.
	mark, version := filepath.Join(dist, jarFile+markerSuffix), strconv.FormatInt(w.Work.Jar.Version, 10)
	stored, unmarked := os.ReadFile(mark)
	_, absent := os.Stat(filepath.Join(dist, resourcesDir))
	jarChanged := unmarked == nil && string(stored) != version || unmarked != nil && !sameSize(code.Dir, dist, jarFile)
	if absent != nil || jarChanged {
		errs = append(errs, mirror(filepath.Join(code.Dir, resourcesDir), filepath.Join(dist, resourcesDir)))
	}
	for _, name := range []string{jarFile, "stormcode.ser", "stormconf.ser"} {
		errs = append(errs, mirror(filepath.Join(code.Dir, name), filepath.Join(dist, name)))
	}
	for _, f := range w.Work.Files {
		if source, err := filepath.EvalSymlinks(filepath.Join(code.Dir, f.LocalName)); err != nil {
			errs = append(errs, err)
		} else if f.Dependency {
			errs = append(errs, mirror(source, filepath.Join(dist, "lib", f.LocalName)))
		}
	}
	return errors.Join(append(errs, createTimestamp(dist), os.WriteFile(mark, []byte(version), 0o644))...)
}

// createTimestamp creates the file that JStorm's workers poll for updates. It never changes the file: a later time
// would make them reload the topology, and gale restarts them instead.
func createTimestamp(dist string) error {
	file := filepath.Join(dist, "timestamp")
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return renameio.WriteFile(file, make([]byte, 8), 0o644)
}

// sameSize compares two copies of a file by size, which is all that is known of a jar that JStorm's supervisor
// fetched.
func sameSize(dir, other, name string) bool {
	a, errA := os.Stat(filepath.Join(dir, name))
	b, errB := os.Stat(filepath.Join(other, name))
	return errA == nil && errB == nil && a.Size() == b.Size()
}

// storeSupervisorID writes the supervisor's id where JStorm's supervisor looks for its own, unless one is there.
func (j JStorm) storeSupervisorID(node string) error {
	if known, err := j.readSupervisorID(); known != "" || err != nil {
		return err
	}
	data, err := javaser.Encode(map[string]any{supervisorID.key: node})
	if err != nil {
		return err
	}
	return j.storm.state().add(data)
}

// LastHeartbeat implements [jvm.Launcher].
func (j JStorm) LastHeartbeat(w jvm.Worker) time.Time { return j.storm.LastHeartbeat(w) }

// Remove implements [jvm.Launcher].
func (j JStorm) Remove(w jvm.Worker) error {
	j.storm.mu.Lock()
	defer j.storm.mu.Unlock()
	err := os.RemoveAll(j.storm.workerDir(w.ID))
	if isName(w.Work.ID) && !slices.ContainsFunc(j.workerIDs(), func(id string) bool {
		noted, _ := os.ReadFile(filepath.Join(j.storm.workerDir(id), topologyFile))
		return cmp.Or(string(noted), j.lastHeartbeat(id).TopologyID) == w.Work.ID
	}) {
		err = errors.Join(err, os.RemoveAll(j.distDir(w.Work.ID)))
	}
	return err
}
