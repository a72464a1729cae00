package task

import "github.com/gale/gale/internal/engine/flow"

// ends notes which of a bolt's senders have ended their streams, and which have only stopped.
type ends struct {
	net *flow.Network
	// marks has EndOfStream or Stop for each sender that has sent nothing since.
	marks map[int]flow.ControlKind
	// open and openLocal count the other senders, and stopped those with a Stop.
	open, openLocal, stopped int
}

func newEnds(net *flow.Network, bolt *flow.Component) *ends {
	e := &ends{net: net, marks: map[int]flow.ControlKind{}}
	for _, source := range bolt.Sources {
		for task := source.First; task <= source.Last; task++ {
			e.count(task, 1)
		}
	}
	return e
}

func (e *ends) count(sender, delta int) {
	e.open += delta
	if _, local := e.net.Receiver(sender); local {
		e.openLocal += delta
	}
}

// note follows each batch.
func (e *ends) note(b *flow.Batch) {
	if kind := b.Control.Kind; kind == flow.EndOfStream || kind == flow.Stop {
		e.resume(b.From)
		e.marks[b.From] = kind
		e.count(b.From, -1)
		if kind == flow.Stop {
			e.stopped++
		}
	}
}

// resume notes a tuple from sender.
func (e *ends) resume(sender int) {
	if len(e.marks) == 0 {
		return
	}
	if kind, marked := e.marks[sender]; marked {
		delete(e.marks, sender)
		e.count(sender, 1)
		if kind == flow.Stop {
			e.stopped--
		}
	}
}

// ended reports whether the bolt's input has ended.
func (e *ends) ended() bool { return e.open == 0 && e.stopped == 0 }

// quiet reports whether every sender has ended or stopped. An isolated worker waits for its own tasks alone.
func (e *ends) quiet(isolated bool) bool { return e.open == 0 || isolated && e.openLocal == 0 }
