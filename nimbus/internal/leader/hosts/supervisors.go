package hosts

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
)

// Reading the supervisors takes a round trip for each, on the connection that submits need too. So each reading is
// followed by a pause in proportion, or thousands of supervisors that come and go would keep the connection busy.
const (
	pausePerReading = 4
	maxPause        = 5 * time.Second
)

// WatchSupervisors keeps the list of supervisors up to date until the term ends.
func (t *Tracker) WatchSupervisors() {
	changed := t.Store.Watch(t.Term.Context())
	for !t.Term.Ended() {
		begun := time.Now()
		if err := t.ReadSupervisors(); err != nil {
			t.Term.Warn("cannot read the supervisors", err)
		} else if pause := min(pausePerReading*time.Since(begun), maxPause); pause > 0 {
			backoff.Sleep(t.Term.Context(), pause)
		}
		select {
		case <-t.Term.Context().Done():
		case <-changed:
		case <-time.After(conf.NimbusMonitorFreqSecs.Duration(t.Config)):
		}
	}
}

// ReadSupervisors reads the live supervisors from the store, and requests a round of scheduling.
func (t *Tracker) ReadSupervisors() error {
	supervisors, err := t.Store.All(t.Term.Context())
	if err != nil {
		return err
	}
	var ids []string
	for _, s := range supervisors {
		ids = append(ids, s.ID)
	}
	t.OnSupervisors(ids)
	t.mu.Lock()
	t.supervisors = supervisors
	t.mu.Unlock()
	t.Term.RequestReconcile()
	return nil
}

// Supervisors returns the live supervisors, sorted by id. The caller must not change the slice.
func (t *Tracker) Supervisors() []cluster.Supervisor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.supervisors
}

// Platforms returns the GOOS/GOARCH of the hosts that run native workers.
func (t *Tracker) Platforms() []string {
	var platforms []string
	for _, s := range t.Supervisors() {
		if slices.Contains(s.Runtimes, cluster.NativeRuntime) {
			platforms = append(platforms, s.Platform)
		}
	}
	slices.Sort(platforms)
	return slices.Compact(platforms)
}
