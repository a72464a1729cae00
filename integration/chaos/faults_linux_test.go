package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
)

// A fault injects one failure, and returns a description of its target, or "" if it found none. Each fault has its own
// random source, so that the state which it finds does not change later faults. heal may be nil, since daemons are always restarted.
type fault func(r *run, random *rand.Rand) (where string, heal func())

// faults maps each kind of fault to its implementation.
var faults = map[string]fault{
	"kill a daemon":     killDaemon,
	"kill a worker":     signalProcess(unix.SIGKILL, true),
	"kill a child":      signalProcess(unix.SIGKILL, false),
	"crash a host":      crashHost,
	"stop a daemon":     stopDaemon,
	"stop a worker":     signalProcess(unix.SIGSTOP, true),
	"stop a child":      signalProcess(unix.SIGSTOP, false),
	"partition":         partition(true),
	"one-way partition": partition(false),
	"reset connections": resetConnections,
	expiry:              expireSession,
	"lose the quorum":   loseQuorum,
	"fill a disk":       fillDisk,
	wipe:                wipeLocalDir,
}

const expiry, wipe = "expire a session", "wipe a folder"

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// pickTarget chooses the leading Nimbus one time in four, and otherwise any daemon. A uniform choice would hit the leader too rarely.
func (r *run) pickTarget(random *rand.Rand, from []*daemon) *daemon {
	if chosen := pick(random, from); random.IntN(4) > 0 {
		return chosen
	}
	return r.leader
}

func killDaemon(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.all)
	d.kill()
	return d.name, nil
}

// signal ignores a process that has already ended, because of another fault or because the cluster stopped it.
func signal(pid int, sig unix.Signal) (heal func()) {
	_ = unix.Kill(pid, sig)
	return func() { _ = unix.Kill(pid, unix.SIGCONT) }
}

func stopDaemon(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.all)
	if !d.runs() {
		return "", nil
	}
	return d.name, signal(d.pid, unix.SIGSTOP)
}

func signalProcess(sig unix.Signal, worker bool) fault {
	return func(r *run, random *rand.Rand) (string, func()) {
		found := slices.DeleteFunc(r.processes(), func(p history.Process) bool { return p.IsWorker != worker || !r.isStream(p.Topology) })
		if len(found) == 0 {
			return "", nil
		}
		p := pick(random, found)
		return p.Topology + " on " + p.Slot, signal(p.Pid, sig)
	}
}

// crashHost cuts the host off first, so that no peer sees its connections close.
func crashHost(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.all)
	heal := r.cut(bothWays(linksFrom(d, r.all)))
	d.kill()
	for _, p := range d.processes() {
		signal(p.Pid, unix.SIGKILL)
	}
	return d.name, heal
}

func linksFrom(d *daemon, others []*daemon) (links []link) {
	for _, other := range others {
		if other != d {
			links = append(links, link{d.host, other.host})
		}
	}
	return links
}

func reversed(links []link) (back []link) {
	for _, l := range links {
		back = append(back, link{l.to, l.from})
	}
	return back
}

func bothWays(links []link) []link { return append(links, reversed(links)...) }

// partition cuts one host off from all others or from one kind of daemon, or else splits the hosts into two halves.
func partition(twoWay bool) fault {
	return func(r *run, random *rand.Rand) (string, func()) {
		near, far := []*daemon{r.pickTarget(random, r.all)}, pick(random, [][]*daemon{r.all, r.zooKeepers, r.nimbuses, r.supervisors, nil})
		if far == nil {
			far = slices.Clone(r.all)
			random.Shuffle(len(far), func(i, j int) { far[i], far[j] = far[j], far[i] })
			near, far = far[:len(far)/2], far[len(far)/2:]
		}
		var links []link
		for _, d := range near {
			links = append(links, linksFrom(d, far)...)
		}
		way := "to"
		if twoWay {
			links, way = bothWays(links), "and"
		} else if random.IntN(2) == 0 {
			links, way = reversed(links), "from"
		}
		return fmt.Sprint(near, " ", way, " ", far), r.cut(links)
	}
}

func (d *daemon) String() string { return d.name }

func resetConnections(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.all)
	if d.resetConnections() == 0 {
		return "", nil
	}
	return d.name, nil
}

// expiryDuration is how long a round with expireSession lasts at least.
const expiryDuration = sessionTimeout + time.Second

func expireSession(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.galeDaemons())
	return d.name, r.cut(bothWays(linksFrom(d, r.zooKeepers)))
}

func loseQuorum(r *run, random *rand.Rand) (string, func()) {
	survivor := pick(random, r.zooKeepers)
	for _, d := range r.zooKeepers {
		if d != survivor {
			d.kill()
		}
	}
	return "all but " + survivor.name, nil
}

func fillDisk(r *run, random *rand.Rand) (string, func()) {
	if random.IntN(5) == 0 {
		return "checkpoints", r.fill(r.checkpoints)
	}
	d := r.pickTarget(random, r.galeDaemons())
	return d.name, r.fill(d.disk)
}

// fill fills a disk, and keeps taking any space that is freed.
func (r *run) fill(full disk) (heal func()) {
	filler, err := os.CreateTemp(string(full), "filler")
	fixture.Check(r.t, err)
	var size int64
	fill := func() {
		for step := int64(64 << 20); step >= 4096; {
			if unix.Fallocate(int(filler.Fd()), 0, size, step) == nil {
				size += step
			} else {
				step /= 4
			}
		}
	}
	fill()
	stop := repeat(100*time.Millisecond, fill)
	return func() {
		stop()
		fixture.Check(r.t, errors.Join(filler.Close(), os.Remove(filler.Name())))
	}
}

// wipeLocalDir deletes storm.local.dir under a running daemon, which is restarted when the fault is healed.
func wipeLocalDir(r *run, random *rand.Rand) (string, func()) {
	d := r.pickTarget(random, r.galeDaemons())
	// A checkpoint that one Nimbus stores while the other is away has no second copy.
	if !r.singleFault && slices.Contains(r.nimbuses, d) {
		d = pick(random, r.supervisors)
	}
	// The daemon may write to a directory while that is being emptied.
	fixture.Until(r.t, "the folder is gone", func() bool { return os.RemoveAll(d.disk.path("local")) == nil })
	return d.name, d.kill
}

// repeat calls f after each pause, until stop is called. stop waits for a call that is under way.
func repeat(pause time.Duration, f func()) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(pause):
				f()
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
