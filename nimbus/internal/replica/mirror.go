package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
)

// roundLength bounds the copying in one call. A standby that has much to catch up on thus still learns of new
// submits, and fetches their blobs first.
const roundLength = time.Second

// Mirror is a standby's side of replication.
type Mirror struct {
	local *Local

	// busy is held during a call from the leader or a copy from a Java Nimbus. It guards the next three fields. Lock
	// order: busy, then mu.
	busy sync.Mutex
	// wanted holds, by key, the versions of the last call that went well.
	wanted map[string][]int64
	// heldFiles says which files of the file store were on disk at the last call.
	heldFiles map[gale.Blob]bool
	// inspected is when all files were last seen on disk.
	inspected time.Time

	mu        sync.Mutex
	suspended bool
	interrupt context.CancelFunc
	// fromJava lists the keys that were copied from a Java leader.
	fromJava []string
}

// NewMirror returns the mirror that keeps local up to date.
func NewMirror(local *Local) *Mirror { return &Mirror{local: local, interrupt: func() {}} }

// Suspend ends the call under way and refuses further ones, so that a late call from an earlier leader cannot
// remove what this Nimbus stores while it leads.
func (m *Mirror) Suspend() (resume func()) {
	m.mu.Lock()
	m.suspended = true
	m.interrupt()
	m.mu.Unlock()

	m.busy.Lock()
	m.wanted, m.inspected = nil, time.Time{}
	m.busy.Unlock()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.suspended = false
	}
}

// registerWork lets Suspend cancel the work that holds busy, and reports whether the mirror is suspended already.
func (m *Mirror) registerWork(cancel context.CancelFunc) (suspended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupt = cancel
	return m.suspended
}

// Hold answers [gale.HoldBlobs].
func (m *Mirror) Hold(ctx context.Context, args gale.HoldBlobsArgs) (result gale.HoldBlobsResult, err error) {
	m.busy.Lock()
	defer m.busy.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	suspended := m.registerWork(cancel)

	leader, elected, err := m.local.State.Nimbuses.Leader(ctx)
	switch {
	case err != nil:
		return result, err
	case suspended || !elected || leader.String() != args.Leader:
		return result, fmt.Errorf("this Nimbus takes blobs only from the leader, and %.300s is not", args.Leader)
	case args.Cluster != m.local.Cluster:
		return result, errors.New("this Nimbus was started on other stored state than the leader: restart it")
	}
	others, err := m.local.otherNimbuses(ctx)
	if err != nil {
		return result, err
	}
	others = slices.DeleteFunc(others, func(a cluster.Address) bool { return a == leader })
	from := m.local.newFetcher(slices.Insert(others, 0, leader))
	defer from.close()

	end := time.Now().Add(roundLength)
	obtain := func(blob gale.Blob, urgent bool) bool {
		if m.local.Has(blob) {
			return true
		}
		late := !urgent && time.Now().After(end)
		if !late && from.fetch(ctx, blob) {
			return true
		}
		result.Missing = append(result.Missing, blob)
		result.Unfinished = result.Unfinished || late
		return false
	}
	wanted := make(map[string][]int64, len(args.Entries))
	for _, blob := range args.Staged {
		wanted[blob.Key] = append(wanted[blob.Key], blob.Version)
		obtain(blob, true)
	}
	// A submit waits for this call, so it must not check every file on disk each time.
	recentlyInspected := time.Since(m.inspected) < checkInterval
	for _, entry := range args.Entries {
		wanted[entry.Key] = append(wanted[entry.Key], entry.Version)
		if recentlyInspected && m.local.isPublished(entry) || !obtain(entry.Blob, false) {
			continue
		}
		if err := m.local.publish(ctx, entry); err != nil {
			m.wanted = nil
			return result, err
		}
	}
	held := make(map[gale.Blob]bool, len(args.Files))
	for _, blob := range args.Files {
		wanted[blob.Key] = append(wanted[blob.Key], blob.Version)
		held[blob] = recentlyInspected && m.heldFiles[blob] || obtain(blob, false)
	}
	m.heldFiles = held
	if !recentlyInspected && len(result.Missing) == 0 {
		m.inspected = time.Now()
	}
	return result, m.dropAllBut(ctx, wanted)
}

func (m *Mirror) dropAllBut(ctx context.Context, wanted map[string][]int64) (err error) {
	versions := func(key string) []int64 { return wanted[key] }
	if m.wanted == nil {
		err = m.local.sweep(versions)
	}
	for key, before := range m.wanted {
		if !slices.Equal(before, wanted[key]) {
			err = errors.Join(err, m.local.Trim(key, versions))
		}
	}
	for key := range m.local.published.Range {
		if err == nil && wanted[key.(string)] == nil {
			err = m.local.withdraw(ctx, key.(string))
		}
	}
	m.wanted = wanted
	if err != nil {
		m.wanted = nil
	}
	return err
}
