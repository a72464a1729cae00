package transport

import (
	"errors"
	"fmt"
	"net"

	"github.com/gale/gale/internal/model"
)

// The handshake, and fencing
//
// A worker that Nimbus has replaced may still run: its host may have been cut off, or paused. It must not go on
// feeding the topology beside its successor. Nobody can be sure to reach it, so the receivers fence it.
//
// Steps:
//
//  1. The sender dials. If the topology has a secret, both ends prove that they know it (auth.go).
//  2. The sender writes a handshakeRequest: its versions, its topology, the epoch of its assignment, its own SlotID
//     and incarnation, and the SlotID that it expects at this address.
//  3. The receiver checks that against its own assignment (admit). If the sender's slot is not in it, the epochs
//     decide. If the sender's is the later one, the receiver is behind, and the sender tries again. Otherwise the
//     sender has been replaced: it is told so, and exits.
//  4. The receiver finds or makes the session for the sender's incarnation, and closes the slot's previous
//     connection. It waits until the reader of that has ended, and only then writes the handshakeResponse, from which
//     the sender resumes (resume.go).
//
// Invariants:
//
//   - Frames are taken only from slots of the receiver's latest assignment. Transport.Assign closes the sessions of
//     all others.
//   - One connection of a slot is read at a time (session.serving). So nothing from an old connection or incarnation
//     arrives after something from a newer one.
//   - A lower incarnation is refused only while a higher one is connected. A host's clock or disk may have been
//     reset, and the number alone would then lock the slot out for good.
//
// The simpler designs fail. An address does not identify a worker, since the next assignment may give the same port
// other tasks. And demanding equal epochs would cut off every worker at each change of the assignment, also those
// whose tasks have not moved.

type handshakeRequest struct {
	model.Versions
	Topology    string `json:"topology"`
	Epoch       int64  `json:"epoch"`
	From        SlotID `json:"from"`
	Incarnation int64  `json:"incarnation"`
	To          SlotID `json:"to"`
	Sync        bool   `json:"sync"`
}

type handshakeResponse struct {
	// Versions are the receiver's, so that both sides can negotiate the same one. The first release sends none, and speaks 1.
	model.Versions
	// Refusal is empty if the connection is accepted.
	Refusal string `json:"refusal,omitempty"`
	// Replaced tells the sender that another worker has its tasks.
	Replaced    bool  `json:"replaced,omitempty"`
	Incarnation int64 `json:"incarnation"`
	// Frame is the last frame that has arrived from this sender, and Tuples counts all tuples that have.
	Frame  uint64 `json:"frame"`
	Tuples int64  `json:"tuples"`
	// Held is the credit of the sender's tuples that still wait in this worker.
	Held []heldCredit `json:"held,omitempty"`
}

type heldCredit struct {
	taskPair
	Tuples int64 `json:"tuples"`
	Bytes  int64 `json:"bytes"`
}

// handshake is the sender's side of the handshake.
func (p *peer) handshake(f *framer) error {
	t := p.t
	t.mu.RLock()
	h := handshakeRequest{Versions: versions, Topology: t.TopologyID, Epoch: t.epoch, From: t.Self, Incarnation: t.Incarnation, To: p.slot, Sync: t.Sync}
	t.mu.RUnlock()
	if err := f.writeJSON(h); err != nil {
		return err
	}
	var w handshakeResponse
	if err := f.readJSON(&w, maxFrame); err != nil {
		return err
	}
	if w.Replaced {
		t.OnReplaced(fmt.Sprintf("the worker at %s says: %s", p.address, w.Refusal))
	}
	if w.Refusal != "" {
		return errors.New(w.Refusal)
	}
	p.resume(w)
	return nil
}

func (t *Transport) readHandshake(conn net.Conn) (f *framer, h handshakeRequest, err error) {
	conn, err = t.Auth.authenticate(conn, false)
	if err != nil {
		return nil, h, err
	}
	// The sender waits for the response, so the small buffer cannot take in more than the request.
	f = newFramer(conn, 512)
	err = f.readJSON(&h, maxRequestBytes)
	return f, h, err
}

// admit returns the sender's session, or else the response that refuses the sender.
func (t *Transport) admit(h handshakeRequest) (*session, handshakeResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, p := t.sessions[h.From], t.peers[h.From]
	_, compatible := versions.Negotiate(h.Versions)
	switch {
	case !compatible:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("this worker speaks version %s of the transport, not %s", versions.Range(), h.Range())}
	case h.Topology != t.TopologyID:
		return nil, handshakeResponse{Refusal: "this port serves topology " + t.TopologyID}
	case p == nil && h.Epoch > t.epoch:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("assignment %d has not arrived here yet", h.Epoch)}
	case p == nil:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("assignment %d gives its tasks to another worker", t.epoch), Replaced: true}
	case h.To != t.Self:
		return nil, handshakeResponse{Refusal: "the worker on this port has other tasks"}
	case s != nil && h.Incarnation < s.incarnation && s.connected():
		// Only a successor that is connected fences: a host's clock or disk may have been reset.
		return nil, handshakeResponse{Refusal: "a newer worker runs in its slot", Replaced: true}
	}
	if s == nil || s.incarnation != h.Incarnation {
		next := newSession(t, h.Incarnation)
		if s != nil {
			s.disconnect()
			next.serving = s.serving
		}
		s, t.sessions[h.From] = next, next
	}
	notify(p.redial)
	return s, handshakeResponse{}
}
