package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/storm"
)

// A dumpKind is one of the two things that a worker can be asked to dump.
type dumpKind struct {
	prefix string
	// patience is the time that the worker gets.
	patience time.Duration
}

var dumpKinds = map[storm.ProfileAction]dumpKind{
	storm.DumpStacks: {"jstack-", 15 * time.Second},
	storm.DumpHeap:   {"heap-", 10 * time.Minute},
}

// A dump is owed by the process that ran when its request came. That of a replacement would
// pass for the state of the worker that was frozen, so no other process is shown the request.
type dump struct {
	// done is closed when file or err is set.
	done chan struct{}
	file string
	err  error
	// reported is closed when a native worker says that it has written the dump.
	reported chan struct{}
	cancel   context.CancelCauseFunc
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// startDumps begins those that are newly asked for. It returns the order without the dumps
// that are over. It needs node.mu, and the runner's goroutine.
func (r *runner) startDumps(ctx context.Context) order {
	o, asked := r.wanted, map[workerlink.Profile]*dump{}
	o.Work.Profiles = nil
	for _, request := range r.wanted.Work.Profiles {
		profile, mine := workerlink.ProfileFor(request, o.Port)
		if kind, isDump := dumpKinds[profile.Action]; mine && isDump {
			asked[profile] = r.dumps[profile]
			if asked[profile] == nil {
				asked[profile] = r.startDump(ctx, profile.Action, kind)
			}
			if isClosed(asked[profile].done) {
				continue
			}
		}
		o.Work.Profiles = append(o.Work.Profiles, request)
	}
	for profile, d := range r.dumps {
		if asked[profile] == nil {
			d.cancel(errors.New("the request was withdrawn"))
		}
	}
	r.dumps = asked
	return o
}

func (r *runner) startDump(ctx context.Context, action storm.ProfileAction, kind dumpKind) *dump {
	ctx, cancel := context.WithCancelCause(ctx)
	d, w := &dump{done: make(chan struct{}), reported: make(chan struct{}), cancel: cancel}, r.worker
	if w == nil {
		d.err = errors.New("no worker runs in that slot just now; see the topology's errors, and ask again")
		close(d.done)
		return d
	}
	o, heard, asked := w.order, w.heard, time.Now()
	r.node.running.Go(func() {
		defer wake(r.changed)
		defer close(d.done)
		ctx, cancel := context.WithTimeoutCause(ctx, kind.patience, fmt.Errorf("process %d has not answered in %v, and may be frozen", w.group.Pid, kind.patience))
		defer cancel()
		if o.isStock() {
			d.file, d.err = r.node.dumpJVM(ctx, w, o, heard, action)
			return
		}
		select {
		case <-d.reported:
			d.file, d.err = newestFile(artifacts.Dir(r.node.cfg, o.Work.ID, o.Port), kind.prefix, asked)
		case <-ctx.Done():
			d.err = context.Cause(ctx)
		}
	})
	return d
}

// noteProfiled takes what a native worker reports as done. It needs node.mu.
func (r *runner) noteProfiled(profiled []workerlink.Profile) {
	r.profiled = profiled
	for profile, d := range r.dumps {
		if slices.Contains(profiled, profile) && !isClosed(d.reported) {
			close(d.reported)
		}
	}
}

// endDumps fails those that a worker which has ended still owes. It needs the runner's goroutine.
func (r *runner) endDumps(pid int, reason string) {
	for _, d := range r.dumps {
		d.cancel(fmt.Errorf("process %d has not answered, and %s", pid, reason))
		<-d.done
	}
}

// newestFile looks for what a worker has reported, since it also reports a dump that it could not save.
func newestFile(dir, prefix string, since time.Time) (name string, _ error) {
	// Some file systems keep only whole seconds.
	since = since.Add(-time.Second)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(info.Name(), prefix) && !strings.HasSuffix(info.Name(), partSuffix) && !info.ModTime().Before(since) {
			name, since = info.Name(), info.ModTime()
		}
	}
	if name == "" {
		return "", errors.New("the worker could not save it; its log says why")
	}
	return name, nil
}
