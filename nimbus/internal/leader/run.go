package leader

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// silenceCheckInterval paces the search for dead workers, since silence sends no event.
const silenceCheckInterval = time.Second

// Run does the term's own work, and returns why the term ended.
func (t *Term) Run() error {
	var background sync.WaitGroup
	background.Go(t.followSupervisors)
	background.Go(t.restoreNodes)
	background.Go(t.checkACLs)
	background.Go(t.followStockWorkers)
	background.Go(t.observeTopologies)
	background.Go(t.storeEvents)
	background.Go(t.readErrors)
	background.Go(t.autoscale)
	background.Go(t.endReplays)
	background.Go(t.noteCheckpoints)
	background.Go(func() {
		t.catalog.Run(t.ctx, func(key string) { t.exclusively(func() { t.refreshUsersOf(key) }) })
	})

	cleaning := time.NewTicker(conf.NimbusMonitorFreqSecs.Duration(t.Policy.Conf))
	defer cleaning.Stop()
	t.exclusively(t.clean)
	for !t.Ended() {
		// Set first, so that nothing falls due unseen during the round.
		nextRound := time.After(t.untilNextRound())
		t.exclusively(t.reconcile)
		select {
		case <-t.ctx.Done():
		case <-t.wake:
		case <-nextRound:
		case <-cleaning.C:
			t.exclusively(t.clean)
		}
	}
	background.Wait()
	// A change that is still under way must not overlap with the next term.
	t.exclusively(func() {})
	return context.Cause(t.ctx)
}

// exclusively runs f as the only writer, unless the term is over.
func (t *Term) exclusively(f func()) {
	_ = t.change(func() error {
		f()
		return nil
	})
}

func (t *Term) change(f func() error) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.Ended() {
		return errTermEnded
	}
	return f()
}

func (t *Term) kick() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *Term) untilNextRound() time.Duration {
	wait := silenceCheckInterval
	for _, top := range t.all() {
		if until := time.Until(top.due); until > 0 {
			wait = min(wait, until)
		}
	}
	return wait
}

// A reading of the supervisors takes a round trip for each, on the connection that
// submits need. So a rest follows, lest thousands that come and go keep it busy.
const (
	restPerReading = 4
	maxRest        = 5 * time.Second
)

func (t *Term) followSupervisors() {
	changed := t.State.Supervisors.Watch(t.ctx)
	for !t.Ended() {
		begun := time.Now()
		if err := t.readSupervisors(); err != nil {
			t.warn("cannot read the supervisors", err)
		} else if rest := min(restPerReading*time.Since(begun), maxRest); rest > 0 {
			select {
			case <-t.ctx.Done():
			case <-time.After(rest):
			}
		}
		select {
		case <-t.ctx.Done():
		case <-changed:
		case <-time.After(conf.NimbusMonitorFreqSecs.Duration(t.Policy.Conf)):
		}
	}
}

func (t *Term) readSupervisors() error {
	supervisors, err := t.State.Supervisors.All(t.ctx)
	if err != nil {
		return err
	}
	var reporting []string
	for _, s := range supervisors {
		reporting = append(reporting, s.ID)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.supervisors = supervisors
	t.monitor.SetPresent(reporting, time.Now())
	for node := range t.workChanged {
		if _, present := slices.BinarySearch(reporting, node); !present {
			t.wakeNode(node)
		}
	}
	t.kick()
	return nil
}

// restoreNodes writes what a restart loses or can leave stale: Storm's copy of
// each assignment, and what its tools read of the blobs.
func (t *Term) restoreNodes() {
	for _, listed := range t.all() {
		t.exclusively(func() {
			if top, err := t.find(Ref{ID: listed.ID}); err == nil && top.Assignment.Epoch > 0 {
				_ = t.wrote(t.putAssignment(top))
			}
		})
	}
	for _, key := range t.catalog.Keys() {
		t.warn("cannot announce a blob", t.ShowBlob(key), "key", key)
	}
	t.exclusively(func() { t.warn("cannot remove old blobs", t.catalog.Sweep(t.ctx)) })
}

// ShowBlob writes what Storm's tools read of a blob, if it exists and that is not done yet.
func (t *Term) ShowBlob(key string) error {
	return t.change(func() error { return t.catalog.Publish(t.ctx, key) })
}

// clean removes what dead topologies and workers, and interrupted submits, have left.
func (t *Term) clean() {
	ids, err := t.State.Topologies.Leftovers(t.ctx)
	t.warn("cannot look for leftovers", err)
	for _, id := range ids {
		t.purge(id)
	}
	t.keepTokensFresh()
	t.cleanStorage()
	t.dropOwnJars(t.catalog.Keys(), conf.NimbusInboxJarExpirationSecs.Duration(t.Policy.Conf))
	for _, top := range t.all() {
		stray := func(request storm.ProfileRequest) bool { return !top.isPlaced(request) }
		if next := *top; slices.ContainsFunc(top.controls.Profiles, stray) && t.dropProfiles(&next, stray) == nil {
			t.publish(next)
		}
	}
}

// purge deletes the nodes last, so that the next cleaning finds what a failure leaves.
func (t *Term) purge(id string) {
	if t.Ended() {
		return
	}
	for _, key := range []string{stormwire.JarKey(id), stormwire.CodeKey(id), stormwire.ConfKey(id)} {
		t.catalog.Remove(t.ctx, key)
	}
	if t.State.Layout.Family() == jvm.JStorm && filepath.Base(id) == id && filepath.IsLocal(id) {
		t.warn("cannot clean up", os.RemoveAll(t.oldFolder(id)), "topology", id)
	}
	t.warn("cannot clean up", t.State.Topologies.Purge(t.ctx, id), "topology", id)
}
