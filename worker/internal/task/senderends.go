package task

import (
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
)

// senderEnds records which of a bolt's senders have ended their streams, and which have only stopped.
type senderEnds struct {
	net *flow.Network
	// kinds has EndOfStream or Stop for each sender that has sent no tuple since that event.
	kinds map[int]flow.ControlKind
	// open counts the other senders, and openLocal those of them in this worker. stopped counts the senders with a
	// Stop.
	open, openLocal, stopped int
	// reached is the latest event time that a sender has named at its end.
	reached instant.T
}

func newSenderEnds(net *flow.Network, bolt *flow.Component) *senderEnds {
	e := &senderEnds{net: net, kinds: map[int]flow.ControlKind{}}
	for _, source := range bolt.Sources {
		for task := source.First; task <= source.Last; task++ {
			e.count(task, 1)
		}
	}
	return e
}

func (e *senderEnds) count(sender, delta int) {
	e.open += delta
	if _, local := e.net.Receiver(sender); local {
		e.openLocal += delta
	}
}

// observe is called after each batch has been executed.
func (e *senderEnds) observe(b *flow.Batch) {
	if kind := b.Control.Kind; kind == flow.EndOfStream || kind == flow.Stop {
		e.reopen(b.From)
		e.kinds[b.From], e.reached = kind, max(e.reached, instant.T(b.Control.Arg))
		e.count(b.From, -1)
		if kind == flow.Stop {
			e.stopped++
		}
	}
}

// reopen records that a sender has sent a tuple.
func (e *senderEnds) reopen(sender int) {
	if len(e.kinds) == 0 {
		return
	}
	if kind, marked := e.kinds[sender]; marked {
		delete(e.kinds, sender)
		e.count(sender, 1)
		if kind == flow.Stop {
			e.stopped--
		}
	}
}

// ended reports whether the bolt's input has ended.
func (e *senderEnds) ended() bool { return e.open == 0 && e.stopped == 0 }

// endedOrStopped reports whether every sender has ended or stopped. An isolated worker waits for its own tasks alone.
func (e *senderEnds) endedOrStopped(isolated bool) bool {
	return e.open == 0 || isolated && e.openLocal == 0
}
