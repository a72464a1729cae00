package task

import "github.com/gale/gale/internal/flow"

// ends notes which of a bolt's senders have ended their streams.
type ends struct {
	net   *flow.Network
	ended map[int]bool
	// open and openLocal count the senders that have not.
	open, openLocal int
}

func newEnds(net *flow.Network, bolt *flow.Component) *ends {
	e := &ends{net: net, ended: map[int]bool{}}
	for _, source := range bolt.Sources {
		for task := source.First; task <= source.Last; task++ {
			e.count(task, 1)
		}
	}
	return e
}

func (e *ends) count(sender, delta int) {
	e.open += delta
	if _, local := e.net.Sink(sender); local {
		e.openLocal += delta
	}
}

func (e *ends) end(sender int) {
	if !e.ended[sender] {
		e.ended[sender] = true
		e.count(sender, -1)
	}
}

// resume notes a tuple from sender.
func (e *ends) resume(sender int) {
	if len(e.ended) > 0 && e.ended[sender] {
		delete(e.ended, sender)
		e.count(sender, 1)
	}
}

// all reports whether the bolt's input has ended. An isolated worker waits for its own tasks alone.
func (e *ends) all(isolated bool) bool { return e.open == 0 || isolated && e.openLocal == 0 }
