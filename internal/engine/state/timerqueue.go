package state

import "github.com/gale/gale/internal/engine/instant"

// timerQueue has a table's timers, the earliest first. Timers are not removed from it: one whose time differs from its
// entry's timerAt is stale, and is skipped.
//
// Windows give many keys the same time. Such timers share one item of the heap, and fire in the order in which they were
// set. That saves their heap operations, and visits their values in about the order in which they lie in memory.
type timerQueue struct {
	heap timerHeap
	len  int
	// links has the lists of timers that share a time. A position in it counts from 1, and free begins the list of unused ones.
	links []timerLink
	free  uint32
	// recent has some of the times that were pushed lately.
	recent [1 << recentBits]recentTime
}

const recentBits = 4

// A timer is that of the entry id, or else stands for all that are in the list.
type timer struct {
	at       instant.T
	id, list uint32
}

type timerLink struct{ id, next uint32 }

// A recentTime has the end of the time's list, or 0 if it has none.
type recentTime struct {
	at   instant.T
	last uint32
}

func (q *timerQueue) recentOf(at instant.T) *recentTime {
	return &q.recent[at*0x9e3779b97f4a7c15>>(64-recentBits)]
}

// earliest returns 0 if there is no timer.
func (q *timerQueue) earliest() instant.T {
	if len(q.heap) == 0 {
		return 0
	}
	return q.heap[0].at
}

func (q *timerQueue) push(at instant.T, id uint32) {
	q.len++
	recent := q.recentOf(at)
	if recent.at != at {
		*recent = recentTime{at: at}
		q.heap.push(timer{at: at, id: id})
		return
	}
	link := q.newLink(id)
	if recent.last == 0 {
		q.heap.push(timer{at: at, list: link})
	} else {
		q.links[recent.last-1].next = link
	}
	recent.last = link
}

func (q *timerQueue) newLink(id uint32) uint32 {
	link := q.free
	if link == 0 {
		q.links = append(q.links, timerLink{id: id})
		return uint32(len(q.links))
	}
	q.free, q.links[link-1] = q.links[link-1].next, timerLink{id: id}
	return link
}

// pop removes one of the earliest timers, and returns the id of its entry.
func (q *timerQueue) pop() uint32 {
	q.len--
	first := &q.heap[0]
	link := first.list
	if link == 0 {
		return q.heap.pop().id
	}
	first.list, q.links[link-1].next, q.free = q.links[link-1].next, q.free, link
	if first.list == 0 {
		if recent := q.recentOf(q.heap.pop().at); recent.last == link {
			recent.last = 0
		}
	}
	return q.links[link-1].id
}

// timerHeap has the earliest timer first. Package heap would allocate for each timer.
type timerHeap []timer

func (h *timerHeap) push(t timer) {
	*h = append(*h, t)
	timers, at := *h, len(*h)-1
	for ; at > 0 && timers[(at-1)/2].at > t.at; at = (at - 1) / 2 {
		timers[at] = timers[(at-1)/2]
	}
	timers[at] = t
}

func (h *timerHeap) pop() timer {
	timers := *h
	first, last, at := timers[0], timers[len(timers)-1], 0
	*h = timers[:len(timers)-1]
	for child := 1; child < len(*h); at, child = child, 2*child+1 {
		if child+1 < len(*h) && timers[child+1].at < timers[child].at {
			child++
		}
		if timers[child].at >= last.at {
			break
		}
		timers[at] = timers[child]
	}
	timers[at] = last
	return first
}
