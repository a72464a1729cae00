package leader

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
)

const (
	historyLength = 1000
	// historySlots bounds the slots in the history, so that it fits its node. The oldest topologies lose theirs.
	historySlots = 20_000
)

// History returns the ids of the topologies, dead and then live, whose logs
// this user may see. Without a user it returns all.
func (t *Term) History(user string, groups []string) (ids []string) {
	admits := func(readers cluster.Readers) bool {
		return slices.Contains(readers.Users, user) || slices.ContainsFunc(groups, func(g string) bool { return slices.Contains(readers.Groups, g) })
	}
	seesAll := user == "" || admits(cluster.Readers{Users: conf.NimbusAdmins.Get(t.Policy.Conf), Groups: conf.NimbusAdminsGroups.Get(t.Policy.Conf)})
	live := t.all()
	for _, past := range t.history() {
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

func (t *Term) history() []cluster.PastTopology {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.past
}

func (t *Term) remembers(id string) bool {
	return slices.ContainsFunc(t.history(), func(past cluster.PastTopology) bool { return past.ID == id })
}

// remember adds a topology that is about to be removed. It needs writing.
func (t *Term) remember(top *topology) error {
	if t.remembers(top.ID) {
		return nil
	}
	now := time.Now().Unix()
	ended := cluster.PastTopology{ID: top.ID, EndedSecs: now, Readers: readersOf(t.accessOf(top)), Former: top.Assignment.FormerAfter(nil, now)}
	past, slots := slices.Concat(t.history(), []cluster.PastTopology{ended}), 0
	for i := range slices.Backward(past) {
		slots += len(past[i].Former.Slots)
		if slots > historySlots {
			past[i].Former = cluster.SlotHistory{}
		}
	}
	past, err := t.State.History.PutPast(t.ctx, past[max(len(past)-historyLength, 0):])
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.past = past
	}
	return err
}
