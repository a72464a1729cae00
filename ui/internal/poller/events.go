package poller

import (
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/ui/internal/historystore"
)

// submitted is the event that the UI adds at a topology's start. Charts go on across a resubmit, and this marks the
// place.
const submitted gale.EventKind = "submit"

// An eventFilter is the set of events that are already in the journal. Each poll returns a topology's latest few
// events again.
type eventFilter map[eventKey]bool

// eventKey identifies an event. It includes the time, because a new Nimbus may reuse a serial number that the last
// one had not stored.
type eventKey struct {
	topologyID         string
	serial, timeMillis int64
}

func keyOf(topologyID string, e gale.Event) eventKey {
	if e.Kind == submitted {
		return eventKey{topologyID: topologyID}
	}
	return eventKey{topologyID, e.Serial, e.TimeMillis}
}

func newEventFilter(entries []historystore.Entry) eventFilter {
	f := eventFilter{}
	for _, e := range entries {
		if e.Event != nil {
			f[keyOf(e.TopologyID, *e.Event)] = true
		}
	}
	return f
}

// takeNew returns the events of a poll that have not been seen before, and remembers them. It forgets those that
// Nimbus no longer returns.
func (f *eventFilter) takeNew(s State) (entries []historystore.Entry) {
	next := eventFilter{}
	for _, t := range s.Topologies {
		start := gale.Event{Kind: submitted, TimeMillis: s.Time.UnixMilli() - 1000*int64(t.UptimeSecs), Text: "it was submitted as " + t.ID}
		for _, e := range append([]gale.Event{start}, t.Events...) {
			key := keyOf(t.ID, e)
			next[key] = true
			if !(*f)[key] {
				entries = append(entries, historystore.Entry{Time: time.UnixMilli(e.TimeMillis), Topology: t.Name, TopologyID: t.ID, Readers: t.Readers, Event: &e})
			}
		}
	}
	*f = next
	return entries
}
