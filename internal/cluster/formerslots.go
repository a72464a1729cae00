package cluster

import (
	"slices"

	"github.com/gale/gale/internal/thrift/gale"
)

const maxFormerSlots = 1024

// SlotHistory says where a topology has left logs.
type SlotHistory struct {
	// Slots has the one that was left last at its end.
	Slots []FormerSlot `thrift:"1,optional"`
	// Complete says that none is missing. Storm and earlier releases have noted none.
	Complete bool `thrift:"2,optional"`
}

// FormerSlot is one that a topology has left.
type FormerSlot struct {
	Host     string `thrift:"1,required"`
	Port     int32  `thrift:"2,required"`
	LeftSecs int64  `thrift:"3,required"`
}

// FormerAfter returns the history once the topology has moved to the next slots.
func (a Assignment) FormerAfter(next []gale.Slot, nowSecs int64) SlotHistory {
	slots := slices.Clone(a.Former.Slots)
	for _, s := range a.Slots {
		slots = append(slots, FormerSlot{s.Host, s.Port, nowSecs})
	}
	taken := map[FormerSlot]bool{}
	for _, s := range next {
		taken[FormerSlot{Host: s.Host, Port: s.Port}] = true
	}
	slots = slices.DeleteFunc(slots, func(s FormerSlot) bool { return taken[FormerSlot{Host: s.Host, Port: s.Port}] })
	excess := max(len(slots)-maxFormerSlots, 0)
	return SlotHistory{slots[excess:], excess == 0 && (a.Former.Complete || a.Epoch == 0)}
}
