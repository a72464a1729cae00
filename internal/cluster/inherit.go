package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// BlobSequences returns, for those of Storm's keys that are picked, the number that rises with each update.
func (s *State) BlobSequences(ctx context.Context, pick func(key string) bool) (map[string]int32, error) {
	keys, err := s.store.Children(ctx, blobSequenceRoot)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !pick(key) })
	nodes, err := readAll(keys, func(key string) ([]byte, error) {
		data, err := s.store.Get(ctx, blobSequenceRoot+"/"+key)
		if errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		return data, err
	})
	sequences := map[string]int32{}
	for i, data := range nodes {
		// Storm makes the node first, and then gives it its number.
		sequences[keys[i]] = 1
		if len(data) == 4 {
			sequences[keys[i]] = int32(binary.BigEndian.Uint32(data))
		}
	}
	return sequences, err
}

// HeldBlobs returns the keys that have a sequence, and that a live Nimbus says it holds.
func (s *State) HeldBlobs(ctx context.Context) ([]string, error) {
	keys, err := s.store.Children(ctx, blobSequenceRoot)
	if err != nil {
		return nil, err
	}
	holders, err := readAll(keys, func(key string) ([]string, error) { return s.store.Children(ctx, blobsRoot+"/"+key) })
	var held []string
	for i, names := range holders {
		if len(names) > 0 {
			held = append(held, keys[i])
		}
	}
	return held, err
}

// Follow returns the assignment that places all as Storm's does, and whether it differs from a.
// A slot that is as before keeps its epoch, and so its worker.
func (a Assignment) Follow(theirs storm.Assignment, codeVersion int64) (_ Assignment, changed bool, _ error) {
	type address struct {
		node string
		port int32
	}
	slots, started := map[address]*gale.Slot{}, map[address]int64{}
	addressOf := func(n storm.NodeInfo) (at address) {
		at.node = n.Node
		if len(n.Port) == 1 {
			at.port = int32(n.Port[0])
		}
		return at
	}
	starts := map[int64]int64{}
	for _, pair := range theirs.ExecutorStartTimeSecs {
		if len(pair.Key) > 0 {
			starts[pair.Key[0]] = pair.Value
		}
	}
	for _, pair := range theirs.ExecutorNodePort {
		at := addressOf(pair.Value)
		if len(pair.Key) != 2 || at.port == 0 {
			return a, false, fmt.Errorf("%w: an assignment places the executor %v at %v", ErrUnreadable, pair.Key, pair.Value)
		}
		if slots[at] == nil {
			slots[at] = &gale.Slot{Node: at.node, Host: theirs.NodeHost[at.node], Port: at.port, Since: a.Epoch + 1, CodeVersion: codeVersion}
		}
		slots[at].Executors = append(slots[at].Executors, model.Executor{First: int32(pair.Key[0]), Last: int32(pair.Key[1])})
		started[at] = max(started[at], starts[pair.Key[0]])
	}
	for _, pair := range theirs.WorkerResources {
		if slot := slots[addressOf(pair.Key)]; slot != nil {
			slot.Resources = &pair.Value
		}
	}
	next := Assignment{Assignment: gale.Assignment{Epoch: a.Epoch + 1}}
	changed = len(slots) != len(a.Slots)
	for _, at := range slices.SortedFunc(maps.Keys(slots), func(x, y address) int { return cmp.Or(cmp.Compare(x.node, y.node), cmp.Compare(x.port, y.port)) }) {
		slot := *slots[at]
		slices.SortFunc(slot.Executors, func(x, y model.Executor) int { return cmp.Compare(x.First, y.First) })
		i := slices.IndexFunc(a.Slots, func(old gale.Slot) bool { return address{old.Node, old.Port} == at })
		if i >= 0 && slices.Equal(a.Slots[i].Executors, slot.Executors) {
			old := a.Slots[i]
			slot.Since, slot.CodeVersion, slot.Granted = old.Since, old.CodeVersion, old.Granted
			changed = changed || !sameResources(old, slot)
		} else {
			changed = true
		}
		next.Slots, next.StartSecs = append(next.Slots, slot), append(next.StartSecs, started[at])
	}
	if !changed {
		return a, false, nil
	}
	return next, true, nil
}

func sameResources(a, b gale.Slot) bool {
	flat := func(slot gale.Slot) map[string]float64 {
		r := cmp.Or(slot.Resources, new(WorkerResources(slot.Granted)))
		all := maps.Collect(maps.All(r.Resources))
		for i, amount := range []*float64{r.MemOnHeap, r.MemOffHeap, r.CPU, r.SharedMemOnHeap, r.SharedMemOffHeap} {
			all[fmt.Sprint(i)] = *cmp.Or(amount, new(0.0))
		}
		return all
	}
	return maps.Equal(flat(a), flat(b))
}
