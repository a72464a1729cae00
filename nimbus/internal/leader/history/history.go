// Package history remembers the topologies that were killed, and finds the hosts on which a topology, live or
// killed, has left logs. Start at [History].
package history

import (
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

const (
	historyLength = 1000
	// historySlots bounds the slots in the history, so that it fits its node. The oldest topologies lose their slots first.
	historySlots = 20_000
)

// History lists the killed topologies. Call [History.Load] first. It is then safe for concurrent use, and its lock is a leaf.
type History struct {
	Term       *term.Term
	Config     conf.Config
	Auth       auth.Authorizer
	Store      *cluster.HistoryStore
	Topologies *topologies.Registry
	Access     interface {
		Of(*topologies.Topology) auth.TopologyACL
	}

	mu sync.Mutex
	// past is replaced, never changed.
	past []cluster.PastTopology
}

// Load reads the history from the store.
func (h *History) Load() (err error) {
	h.past, err = h.Store.Past(h.Term.Context())
	return err
}

// VisibleTo returns the ids of the topologies whose logs a user may see, the killed ones first. Without a user it returns all.
func (h *History) VisibleTo(user string, groups []string) (ids []string) {
	admits := func(readers cluster.Readers) bool {
		return slices.Contains(readers.Users, user) || slices.ContainsFunc(groups, func(g string) bool { return slices.Contains(readers.Groups, g) })
	}
	seesAll := user == "" || admits(cluster.Readers{Users: conf.NimbusAdmins.Get(h.Config), Groups: conf.NimbusAdminsGroups.Get(h.Config)})
	live := h.Topologies.All()
	for _, past := range h.killed() {
		if seesAll || admits(past.Readers) {
			ids = append(ids, past.ID)
		}
	}
	for _, top := range live {
		if (seesAll || admits(top.Record.Readers)) && !slices.Contains(ids, top.ID) {
			ids = append(ids, top.ID)
		}
	}
	return ids
}

func (h *History) killed() []cluster.PastTopology {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.past
}

// Contains reports whether a killed topology had this id.
func (h *History) Contains(id string) bool {
	return slices.ContainsFunc(h.killed(), func(past cluster.PastTopology) bool { return past.ID == id })
}

// Add stores a topology that is about to be removed. The caller holds the write lock.
func (h *History) Add(top *topologies.Topology) error {
	if h.Contains(top.ID) {
		return nil
	}
	now := time.Now().Unix()
	ended := cluster.PastTopology{ID: top.ID, EndedSecs: now, Readers: readersOf(h.Access.Of(top)), Former: top.Assignment.FormerAfter(nil, now)}
	past, slots := slices.Concat(h.killed(), []cluster.PastTopology{ended}), 0
	for i := range slices.Backward(past) {
		slots += len(past[i].Former.Slots)
		if slots > historySlots {
			past[i].Former = cluster.SlotHistory{}
		}
	}
	past, err := h.Store.PutPast(h.Term.Context(), past[max(len(past)-historyLength, 0):])
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.past = past
	}
	return err
}
