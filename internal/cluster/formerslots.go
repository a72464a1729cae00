package cluster

import (
	"slices"

	"github.com/gale/gale/internal/thrift/gale"
)

const maxFormerSlots = 1024

// SlotHistory lists the slots that a topology has left, and in which it may have logs.
type SlotHistory struct {
	// Slots is ordered by the time of leaving, oldest first.
	Slots []FormerSlot `thrift:"1,optional"`
	// Complete says that no slot is missing. Storm and earlier releases of gale have recorded none.
	Complete bool `thrift:"2,optional"`
}

// FormerSlot is a slot that a topology has left.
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
