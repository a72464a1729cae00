package shell

import (
	"time"

	"github.com/gale/gale/topology"
)

// generationSize bounds the inputs held for a child that never acks: it is at most twice this.
const generationSize = 1 << 19

// held are the inputs that a child has yet to ack or fail, by number. A tick is the zero Tuple.
// They lie in two generations, and the older is forgotten when the younger is full or old.
type held struct {
	// lifetime is the age by which any tuple's tree has timed out, or 0 if trees never do.
	lifetime     time.Duration
	young, old   map[int64]topology.Tuple
	youngSince   time.Time
	firstOfYoung int64
	firstOfOld   int64
}

func (h *held) add(number int64, t topology.Tuple, now time.Time) {
	if h.young == nil || len(h.young) >= generationSize || h.lifetime > 0 && now.Sub(h.youngSince) > h.lifetime {
		h.old, h.firstOfOld = h.young, h.firstOfYoung
		h.young, h.firstOfYoung, h.youngSince = map[int64]topology.Tuple{}, number, now
	}
	h.young[number] = t
}

// find returns an input. One that was forgotten comes back as a tick does, with nothing to settle.
func (h *held) find(number int64) (t topology.Tuple, ok bool) {
	t, ok = h.generation(number)[number]
	return t, ok || number > 0 && number < h.firstOfOld
}

func (h *held) remove(number int64) { delete(h.generation(number), number) }

func (h *held) generation(number int64) map[int64]topology.Tuple {
	if number >= h.firstOfYoung {
		return h.young
	}
	return h.old
}
