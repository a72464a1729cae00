// Package process starts, recognises and ends a worker with all its descendants.
// It never signals a process that it knows by a stored id alone.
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
	// markEnv is inherited by a worker's descendants, and tells them from all other processes.
	markEnv = "GALE_WORKER_DIR"
	// pollInterval paces the watch on an adopted process, for which there is no wait(2).
	pollInterval = 100 * time.Millisecond
	// maxKillRounds bounds the pursuit of descendants that fork while they are killed.
	maxKillRounds = 50
)

// Identity names a process for good, although its id may be used again.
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

// forkLock keeps forks away from ProbePort: until its exec, a child would hold the probe open.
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

// Adopt returns the live worker that was started with this mark, or nil. If its
// identity was lost, id is zero, and the oldest marked leader of a group is taken.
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

// FindAmong returns the one of these processes that has a word among its arguments, or nil.
// It is for a worker that another supervisor has started, with a word that is its alone.
func FindAmong(pids []int, word, mark string) *Group {
	if found := withArgument(pids, word); len(found) > 0 {
		return &Group{Identity: found[0].Identity, mark: mark}
	}
	return nil
}

// Find is like Recognize, among all processes. It takes the youngest, since a wrapper has the arguments of its child.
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
			_ = syscall.Kill(g.Pid, syscall.SIGKILL) // One that a Java supervisor has started leads no group.
		}
	}
}

// Stop terminates a worker that no one else waits for, kills it after the grace, and waits for a limited time more.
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
