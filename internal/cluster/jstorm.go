package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	jstormBasesRoot   = "/topology"
	jstormTasksRoot   = "/tasks"
	jstormBeatsRoot   = "/taskbeats"
	jstormErrorsRoot  = "/taskerrors"
	jstormBackupsRoot = "/assignments_bak"
	jstormBlacklist   = "/blacklist/blacklist"
)

// JStormRecord is what a topology on a JStorm cluster has beyond the rest of its [Record].
type JStormRecord struct {
	// HeapBytes is that of a worker whose wish names none.
	HeapBytes int64        `thrift:"1,optional"`
	Wishes    []model.Wish `thrift:"2,optional"`
	// Apart lists the components that want a host for each task.
	Apart      []string `thrift:"3,optional"`
	MetricsOff bool     `thrift:"4,optional"`
}

// jstormNodes are those of JStorm's layout. Each is written after the node of Storm's that it follows from.
type jstormNodes struct {
	store store.Store
	// port is that of this Nimbus's service for JStorm.
	port int32
}

func (j *jstormNodes) put(ctx context.Context, path string, n jstormwire.Node) error {
	data, err := jstormwire.Encode(n)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return j.store.Put(ctx, path, data)
}

func (j *jstormNodes) get(ctx context.Context, path string, n any) error {
	data, err := j.store.Get(ctx, path)
	if err != nil {
		return err
	}
	if err := jstormwire.Decode(data, n); err != nil {
		return fmt.Errorf("%w: %s is not as JStorm 2 writes it: %w", ErrUnreadable, path, err)
	}
	return nil
}

func (s *State) record(ctx context.Context, id string) (Record, error) {
	return getOwn[Record](ctx, s, ownTopologiesRoot+"/"+id)
}

func (r Record) jstormTasks() jstormwire.Tasks {
	tasks := jstormwire.Tasks{}
	for component, ids := range model.TaskIDs(r.Tasks) {
		for _, id := range ids {
			tasks[id] = jstormwire.Task{ComponentID: component, ComponentType: string(r.KindOf(component))}
		}
	}
	return tasks
}

// KindOf counts system components as bolts.
func (r Record) KindOf(component string) model.Role {
	if slices.Contains(r.Spouts, component) {
		return model.Spout
	}
	return model.Bolt
}

func jstormStatus(base storm.StormBase) jstormwire.Status {
	status := jstormwire.Status{Type: strings.ToLower(base.Status.String()), KillTimeSecs: -1, DelaySecs: -1}
	action := cmp.Or(base.TopologyActionOptions, new(storm.TopologyActionOptions))
	if wait := cmp.Or(cmp.Or(action.KillOptions, new(storm.KillOptions)).WaitSecs, cmp.Or(action.RebalanceOptions, new(storm.RebalanceOptions)).WaitSecs); wait != nil {
		status.KillTimeSecs, status.DelaySecs = *wait, *wait
	}
	if base.Status == storm.Rebalancing {
		status.OldStatus = new(jstormStatus(storm.StormBase{Status: base.PrevStatus}))
	}
	return status
}

// putJStormBase writes the tasks too, which a rebalance may have changed.
func (s *State) putJStormBase(ctx context.Context, id string, base storm.StormBase) error {
	r, err := s.record(ctx, id)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.jstorm.put(ctx, jstormTasksRoot+"/"+id, r.jstormTasks()), s.jstorm.store.Put(ctx, jstormErrorsRoot+"/"+id, nil)); err != nil {
		return err
	}
	return s.jstorm.put(ctx, jstormBasesRoot+"/"+id, jstormwire.Base{
		StormName: base.Name, LanchTimeSecs: base.LaunchTimeSecs, Status: jstormStatus(base), EnableMonitor: !r.JStorm.MetricsOff,
	})
}

// TasksOf returns the ids of a slot's tasks.
func TasksOf(slot gale.Slot) (ids []int32) {
	for _, e := range slot.Executors {
		for id := e.First; id <= e.Last; id++ {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *State) putJStormAssignment(ctx context.Context, id string, a Assignment, codeDir string) error {
	r, err := s.record(ctx, id)
	if err != nil {
		return err
	}
	wire := jstormwire.Assignment{MasterCodeDir: codeDir + "/nimbus/stormdist/" + id, NodeHost: map[string]string{}, TaskStartTimeSecs: map[int32]int32{}}
	for i, slot := range a.Slots {
		wish := model.WishFor(r.JStorm.Wishes, slot.Executors)
		wire.Workers = append(wire.Workers, jstormwire.Worker{
			NodeID: slot.Node, Hostname: slot.Host, Port: slot.Port, Tasks: TasksOf(slot), JVM: wish.JVM,
			MemSize: cmp.Or(wish.HeapBytes, r.JStorm.HeapBytes, conf.JStormWorkerBytes(nil)),
		})
		wire.NodeHost[slot.Node], wire.TimeStamp = slot.Host, max(wire.TimeStamp, 1000*a.StartSecs[i])
		for _, task := range TasksOf(slot) {
			wire.TaskStartTimeSecs[task] = int32(a.StartSecs[i])
		}
	}
	if err := s.jstorm.put(ctx, assignmentsRoot+"/"+id, wire); err != nil || len(a.Slots) == 0 {
		return err
	}
	return s.jstorm.put(ctx, jstormBackupsRoot+"/"+nameOf(id), jstormwire.Backup{ComponentTasks: model.TaskIDs(r.Tasks), Assignment: wire})
}

// nameOf drops the counter and the time from an id.
func nameOf(id string) string {
	parts := strings.Split(id, "-")
	return strings.Join(parts[:max(len(parts)-2, 1)], "-")
}

// OldPlacement returns wishes for the slots that the last topology of this name had,
// for each component that has as many tasks as it had then.
func (s *State) OldPlacement(ctx context.Context, name string, tasks []model.ComponentTasks) (wishes []model.Wish, _ error) {
	var old jstormwire.Backup
	if s.jstorm == nil {
		return nil, nil
	}
	if err := s.jstorm.get(ctx, jstormBackupsRoot+"/"+name, &old); errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	renumbered := map[int32]int32{}
	for component, ids := range model.TaskIDs(tasks) {
		if before := old.ComponentTasks[component]; len(before) == len(ids) {
			for i, id := range before {
				renumbered[id] = ids[i]
			}
		}
	}
	for _, w := range old.Assignment.Workers {
		wish := model.Wish{Host: w.Hostname, Port: w.Port}
		for _, id := range w.Tasks {
			if task, kept := renumbered[id]; kept {
				wish.Tasks = append(wish.Tasks, task)
			}
		}
		if len(wish.Tasks) > 0 {
			wishes = append(wishes, wish)
		}
	}
	return wishes, nil
}

// PutTaskBeats stores the heartbeats of a topology's tasks. JStorm's Nimbus takes one without them for dead.
func (s *State) PutTaskBeats(ctx context.Context, beats jstorm.TopologyTaskHbInfo, runtime string) error {
	data, err := jstormwire.EncodeThrift(beats, jvm.Version(runtime))
	if err != nil || s.jstorm == nil {
		return err
	}
	return s.jstorm.store.Put(ctx, jstormBeatsRoot+"/"+beats.TopologyID, data)
}

// remove deletes a topology's nodes under these roots.
func (j *jstormNodes) remove(ctx context.Context, id string, roots ...string) (err error) {
	for i := 0; j != nil && i < len(roots) && err == nil; i++ {
		err = j.store.Delete(ctx, roots[i]+"/"+id)
	}
	return err
}

func (j *jstormNodes) blacklist(ctx context.Context) (hosts jstormwire.Blacklist, err error) {
	if err = j.get(ctx, jstormBlacklist, &hosts); errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return hosts, err
}

func (j *jstormNodes) setBlacklisted(ctx context.Context, host string, listed bool) error {
	hosts, err := j.blacklist(ctx)
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(h string) bool { return h == host })
	if listed {
		hosts = append(hosts, host)
	}
	return j.put(ctx, jstormBlacklist, hosts)
}

func (j *jstormNodes) drained(ctx context.Context) (map[string]bool, error) {
	listed, err := j.blacklist(ctx)
	hosts := map[string]bool{}
	for _, host := range listed {
		hosts[host] = true
	}
	return hosts, err
}

// These are how JStorm notes an error of the user's code.
const (
	jstormErrorLevel  = "fatal"
	jstormErrorCode   = 700
	jstormErrorsKept  = 3
	jstormErrorRecent = 10 * time.Minute
	jstormLastErrors  = "last_error"
)

// reportJStormError files an error under the component's first task.
func (s *State) reportJStormError(ctx context.Context, id, component string, report storm.ErrorInfo) error {
	r, err := s.record(ctx, id)
	tasks := model.TaskIDs(r.Tasks)[component]
	if errors.Is(err, store.ErrNotFound) || err == nil && len(tasks) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	dir, recent := fmt.Sprintf("%s/%s/%d", jstormErrorsRoot, id, tasks[0]), int32(jstormErrorRecent.Seconds())
	err = cmp.Or(
		s.jstorm.put(ctx, fmt.Sprint(dir, "/", report.ErrorTimeSecs), jstormwire.TaskError{
			Error: report.Error, Level: jstormErrorLevel, Code: jstormErrorCode, TimSecs: report.ErrorTimeSecs, DurationSecs: recent,
		}),
		s.jstorm.put(ctx, jstormErrorsRoot+"/"+id+"/"+jstormLastErrors, jstormwire.LastErrors{recent: fmt.Sprint(report.ErrorTimeSecs)}))
	names, listErr := s.jstorm.store.Children(ctx, dir)
	for err = cmp.Or(err, listErr); err == nil && len(names) > jstormErrorsKept; names = names[1:] {
		err = s.jstorm.store.Delete(ctx, dir+"/"+names[0])
	}
	return err
}

// TaskErrors returns the errors in JStorm's nodes by task, oldest first. wanted may be nil for all tasks.
func (s *State) TaskErrors(ctx context.Context, id string, wanted func(task int32) bool) (map[int32][]jstormwire.TaskError, error) {
	if s.jstorm == nil {
		return nil, nil
	}
	all, root := map[int32][]jstormwire.TaskError{}, jstormErrorsRoot+"/"+id+"/"
	tasks, err := s.jstorm.store.Children(ctx, jstormErrorsRoot+"/"+id)
	for ; err == nil && len(tasks) > 0; tasks = tasks[1:] {
		var task int32
		if _, notTask := fmt.Sscan(tasks[0], &task); notTask != nil || wanted != nil && !wanted(task) {
			continue
		}
		var times []string
		times, err = s.jstorm.store.Children(ctx, root+tasks[0])
		for _, name := range times {
			// One that has gone since, or is damaged, hides no other.
			if e := new(jstormwire.TaskError); s.jstorm.get(ctx, root+tasks[0]+"/"+name, e) == nil {
				e.Error = conf.MaskedText(e.Error)
				all[task] = append(all[task], *e)
			}
		}
	}
	return all, err
}

// HasRecentError reports whether JStorm's nodes note an error that still counts.
func (s *State) HasRecentError(ctx context.Context, id string, now time.Time) bool {
	var last jstormwire.LastErrors
	if s.jstorm == nil || s.jstorm.get(ctx, jstormErrorsRoot+"/"+id+"/"+jstormLastErrors, &last) != nil {
		return false
	}
	for duration, text := range last {
		var secs int64
		if _, err := fmt.Sscan(text, &secs); err == nil && now.Unix() < secs+int64(duration) {
			return true
		}
	}
	return false
}

// withJStormErrors adds those that stock workers have stored to a component's errors, newest first.
func (s *State) withJStormErrors(ctx context.Context, id, component string, reports []storm.ErrorInfo) ([]storm.ErrorInfo, error) {
	r, err := s.record(ctx, id)
	if err != nil {
		return reports, err
	}
	byTask, err := s.TaskErrors(ctx, id, func(task int32) bool { return model.ComponentOf(r.Tasks, task) == component })
	for _, task := range slices.Sorted(maps.Keys(byTask)) {
		for _, e := range byTask[task] {
			if !slices.ContainsFunc(reports, func(known storm.ErrorInfo) bool { return known.Error == e.Error && known.ErrorTimeSecs == e.TimSecs }) {
				reports = append(reports, storm.ErrorInfo{Error: e.Error, ErrorTimeSecs: e.TimSecs})
			}
		}
	}
	slices.SortStableFunc(reports, func(a, b storm.ErrorInfo) int { return cmp.Compare(b.ErrorTimeSecs, a.ErrorTimeSecs) })
	return reports[:min(len(reports), errorsKept)], err
}
