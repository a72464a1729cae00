package poller

import (
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/ui/internal/historystore"
)

// submitted marks the start of a topology, since its charts go on from an earlier one of that name.
const submitted gale.EventKind = "submit"

// An eventFilter knows the events that are in the journal, since each poll repeats the latest few.
type eventFilter map[eventKey]bool

// eventKey has the time too, since a new Nimbus may use a serial again that the last one did not store.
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

// takeNew returns the events that are new, and forgets those that are no longer repeated.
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
