package shellwire

import (
	"errors"

	"github.com/gale/gale/internal/engine/value"
)

// The batched protocol is Storm's with short forms for the common messages, and with fewer round trips.
// docs/multilang.md describes it. A child accepts it in its answer to the handshake.

const (
	// BatchedVersion is the version of the batched protocol.
	BatchedVersion = 1
	// BatchedEnv is the environment variable in which a parent offers its versions, with commas between.
	BatchedEnv = "GALE_MULTILANG_BATCHED"
	// Alive is the command of a child that is working through a batch, and has nothing else to say.
	Alive = "alive"
)

var errNotAMessage = errors.New("it is no message of the batched protocol; if a process of the child has printed it, " +
	"send that process's output to stderr, or set gale.shell.batched to false")

// Follows reports whether in may be sent in its short form, as a list of its values, right after previous.
func (in Input) Follows(previous Input) bool {
	return in.ID == previous.ID+1 && in.Task == previous.Task && in.Stream == previous.Stream && in.Component == previous.Component
}

// setShortEmit makes m an emit on the default stream. Its ID, if it has one, is a spout's message id or a bolt's anchor.
func (m *Message) setShortEmit(anchor int64) {
	m.Command, m.NeedTaskIDs = Emit, false
	if len(m.ID) > 0 {
		m.Anchors = append(m.Anchors, anchor)
	}
}

// batchedMessage decodes text, which may be a short form, into m.
func (d *decoder) batchedMessage(text []byte, m *Message) error {
	d.text, d.pos, d.err = text, 0, nil
	m.reset()
	switch d.peek() {
	case '{':
		return d.message(text, m)
	case '"':
		m.ID = d.raw()
		m.Command, m.Input = Ack, inputID(m.ID)
	case '[':
		d.expect('[')
		if !d.take("null") {
			m.ID = d.raw()
		}
		for d.takeByte(',') {
			m.Tuple = append(m.Tuple, d.value(0))
		}
		d.expect(']')
		m.setShortEmit(inputID(m.ID))
	default:
		return errNotAMessage
	}
	d.expectEnd()
	return d.err
}

// setShortForm fills m from the last value, which is no map.
func (u *unpacker) setShortForm(m *Message) {
	switch v := u.last; {
	case v.Kind() == value.KindString:
		u.set(m, "id", v)
		m.Command = Ack
	case v.Kind() == value.KindList && len(v.Items()) > 0:
		if origin := v.Items()[0]; origin.Kind() != value.KindNull {
			u.set(m, "id", origin)
		}
		m.Tuple = append(m.Tuple, v.Items()[1:]...)
		m.setShortEmit(m.Input)
	default:
		u.fail(errNotAMessage)
	}
}
