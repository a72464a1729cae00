package transport

import (
	"errors"
	"fmt"
	"net"

	"github.com/gale/gale/internal/model"
)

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
	// Frame is the last that arrived from this sender, and Tuples counts all that did.
	Frame  uint64 `json:"frame"`
	Tuples int64  `json:"tuples"`
	// Held is the credit of its tuples that still wait here.
	Held []heldCredit `json:"held,omitempty"`
}

type heldCredit struct {
	taskPair
	Tuples int64 `json:"tuples"`
	Bytes  int64 `json:"bytes"`
}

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
	// The sender waits for the welcome, so the small buffer holds no more than the hello.
	f = newFramer(conn, 512)
	err = f.readJSON(&h, maxRequestBytes)
	return f, h, err
}

// admit is the fence: it returns the sender's session, or why there is none.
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
		// Only a live successor fences: a host's clock or disk may have been reset.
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
