package state

import (
	"fmt"

	"github.com/gale/gale/internal/engine/instant"
)

// NewPassiveTable declares a table whose deadlines are saved and restored, but never fire. It is for a copy of state
// that another process works on. That process fires the timers through [ExternalTimers].
func NewPassiveTable[V any](s *Store, name string) (*Table[V], error) {
	t, err := NewTable[V](s, name, NoTimers, nil)
	if err == nil {
		t.passive = true
	}
	return t, err
}

// ExternalTimers stands for all the timers of one domain that another process has. It has no records.
type ExternalTimers struct {
	header
	store *Store
	next  instant.T
	fire  func(until instant.T) error
}

// NewExternalTimers declares them. fire must fire at least one of the timers that are due, and then call Set.
func NewExternalTimers(s *Store, domain TimeDomain, fire func(until instant.T) error) (*ExternalTimers, error) {
	t := &ExternalTimers{header: header{fmt.Sprintf("(external timers %d)", domain), domain}, store: s, fire: fire}
	return t, s.declare(t)
}

// Set takes the time before which no timer fires, or 0 if there is none, and the latest time that any was set to.
func (t *ExternalTimers) Set(next, latest instant.T) {
	t.next = next
	t.store.latest[t.domain] = max(t.store.latest[t.domain], latest)
}

func (t *ExternalTimers) nextTimer() instant.T { return t.next }

func (t *ExternalTimers) expire(now instant.T) error {
	for t.next != 0 && t.next <= now {
		if err := t.fire(now); err != nil {
			return err
		}
	}
	return nil
}
