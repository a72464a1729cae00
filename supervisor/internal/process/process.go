// Package process starts, recognises and ends a worker with all its descendants. Start reading at [Group].
//
// Process ids are reused, so a stored id is never enough to send a signal. A worker is known by its [Identity],
// which adds the start time. Its descendants are known by a mark: an environment variable that holds the worker's
// directory, and that they inherit even if they leave the process group.
package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// markEnv is the variable that holds the mark.
	markEnv = "GALE_WORKER_DIR"
	// pollInterval is how often an adopted process is checked. It is not a child, so wait(2) cannot be used.
	pollInterval = 100 * time.Millisecond
	// maxKillRounds bounds the attempts to kill descendants that keep forking.
	maxKillRounds = 50
)

// Identity names one process for ever, even after its id is reused.
type Identity struct {
	Pid   int    `json:"pid"`
	Start string `json:"start"`
}

// Alive reports whether that very process still runs.
func (id Identity) Alive() bool {
	s, ok := inspect(id.Pid)
	return ok && s.Identity == id
}

// status describes a live process.
type status struct {
	Identity
	group int
	// age orders the processes of one boot. The lowest is the oldest.
	age int64
}

// Group is a worker and its descendants.
type Group struct {
	Identity
	mark string
	// child is nil if the worker was adopted.
	child *os.Process
}

// forkLock keeps forks from overlapping with ProbePort: until its exec, a child would hold the probe's socket
// open.
var forkLock sync.RWMutex

// ProbePort listens on a TCP address and lets it go again. It returns the port.
func ProbePort(address string) (int, error) {
	forkLock.Lock()
	defer forkLock.Unlock()
	probe, err := net.Listen("tcp", address)
	if err != nil {
		return 0, err
	}
	return probe.Addr().(*net.TCPAddr).Port, probe.Close()
}

// Start starts the command that newCmd returns, whose output must go to files.
// It gets a session of its own, so that it outlives the caller and its terminal.
func Start(newCmd func() *exec.Cmd, mark string, c Confinement) (*Group, error) {
	for attempt := 1; ; attempt++ {
		cmd := newCmd()
		cmd.Env = append(cmd.Environ(), markEnv+"="+mark)
		err := c.start(cmd)
		if err == nil {
			s, _ := inspect(cmd.Process.Pid) // it may have ended already
			return &Group{Identity{cmd.Process.Pid, s.Start}, mark, cmd.Process}, nil
		}
		// A fork elsewhere in this process can briefly hold a freshly written program open.
		if !errors.Is(err, syscall.ETXTBSY) || attempt == 10 {
			return nil, err
		}
		time.Sleep(time.Duration(attempt) * 5 * time.Millisecond)
	}
}

// Adopt returns the live worker with this identity, or nil. If the identity was never stored, id is zero, and
// Adopt takes the oldest leader of a process group that has the mark.
func Adopt(id Identity, mark string) *Group {
	if id == (Identity{}) {
		leaders := slices.DeleteFunc(marked(func(m string) bool { return m == mark }), func(s status) bool { return s.group != s.Pid })
		if len(leaders) == 0 {
			return nil
		}
		id = slices.MinFunc(leaders, func(a, b status) int { return cmp.Or(cmp.Compare(a.age, b.age), a.Pid-b.Pid) }).Identity
	}
	if !id.Alive() {
		return nil
	}
	return &Group{Identity: id, mark: mark}
}

// FindAmong returns the first of these processes that has word among its arguments, or nil. It is for a worker
// that a Java supervisor started, which has no mark but has its unique id as an argument.
func FindAmong(pids []int, word, mark string) *Group {
	if found := withArgument(pids, word); len(found) > 0 {
		return &Group{Identity: found[0].Identity, mark: mark}
	}
	return nil
}

// Find is like FindAmong, over all processes. It takes the youngest match, since a wrapper process has the same
// arguments as its child.
func Find(word, mark string) *Group {
	found := withArgument(allPids(), word)
	if len(found) == 0 {
		return nil
	}
	youngest := slices.MaxFunc(found, func(a, b status) int { return cmp.Or(cmp.Compare(a.age, b.age), a.Pid-b.Pid) })
	return &Group{Identity: youngest.Identity, mark: mark}
}

func withArgument(pids []int, word string) (found []status) {
	for _, pid := range pids {
		// The second look ties the word to this identity, should the id have been reused meanwhile.
		if s, ok := inspect(pid); ok && slices.Contains(strings.Split(string(arguments(pid)), "\x00"), word) && s.Alive() {
			found = append(found, s)
		}
	}
	return found
}

// Terminate asks the worker alone to stop, so that it can drain its children.
func (g *Group) Terminate() {
	if g.Alive() {
		_ = syscall.Kill(g.Pid, syscall.SIGTERM) // Wait tells whether it has worked
	}
}

// Kill ends the worker's process group.
func (g *Group) Kill() {
	if g.Alive() {
		if syscall.Kill(-g.Pid, syscall.SIGKILL) != nil {
			_ = syscall.Kill(g.Pid, syscall.SIGKILL) // A worker that a Java supervisor started leads no group.
		}
	}
}

// Stop terminates a worker that nothing else waits for, and kills it after the grace period. It returns an error
// if the worker is still alive after a further wait of limit.
func (g *Group) Stop(ctx context.Context, grace, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+limit)
	defer cancel()
	g.Terminate()
	defer time.AfterFunc(grace, g.Kill).Stop()
	if _, err := g.Wait(ctx); err != nil {
		return fmt.Errorf("process %d still runs (is it another user's?): %w", g.Pid, err)
	}
	return nil
}

// Exit says how a worker ended.
type Exit struct {
	// Code is -1 if a signal ended the worker, or if it was adopted.
	Code   int
	Reason string
}

// Wait waits for the worker to end, and then kills what it has left behind.
// If ctx ends first, Wait returns its error and the worker runs on.
func (g *Group) Wait(ctx context.Context) (Exit, error) {
	exit := Exit{-1, "ended"}
	if g.child != nil {
		reaped := make(chan Exit, 1)
		go func() { reaped <- reap(g.child) }()
		select {
		case exit = <-reaped:
		case <-ctx.Done():
			return Exit{}, ctx.Err()
		}
	}
	for g.Alive() {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return Exit{}, ctx.Err()
		}
	}
	// The id cannot pass to another process while the group has members.
	if _, reused := inspect(g.Pid); !reused {
		_ = syscall.Kill(-g.Pid, syscall.SIGKILL)
	}
	KillMarked(func(mark string) bool { return mark == g.mark })
	return exit, nil
}

func reap(child *os.Process) Exit {
	state, err := child.Wait()
	if err != nil {
		return Exit{-1, "ended"}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{-1, fmt.Sprintf("was ended by signal %d (%v)", status.Signal(), status.Signal())}
	}
	return Exit{state.ExitCode(), fmt.Sprintf("exited with code %d", state.ExitCode())}
}

// KillMarked kills the processes whose mark matches, with the groups that they lead.
func KillMarked(matches func(mark string) bool) {
	for range maxKillRounds {
		orphans := marked(matches)
		if len(orphans) == 0 {
			return
		}
		for _, s := range orphans {
			if !s.Alive() {
				continue
			}
			if s.group == s.Pid {
				_ = syscall.Kill(-s.Pid, syscall.SIGKILL)
			}
			_ = syscall.Kill(s.Pid, syscall.SIGKILL)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func marked(matches func(mark string) bool) (found []status) {
	isMarked := func(pid int) bool {
		for variable := range bytes.SplitSeq(environment(pid), []byte{0}) {
			if mark, ok := bytes.CutPrefix(variable, []byte(markEnv+"=")); ok && matches(string(mark)) {
				return true
			}
		}
		return false
	}
	for _, pid := range allPids() {
		if pid == os.Getpid() || !isMarked(pid) {
			continue
		}
		// The second look ties the mark to this identity, should the id have been reused meanwhile.
		if s, ok := inspect(pid); ok && isMarked(pid) {
			found = append(found, s)
		}
	}
	return found
}
