package transport

import (
	"fmt"
	"testing"
)

func sealOf(t *testing.T, secret string, encrypt bool) *Seal {
	if secret == "" {
		return nil
	}
	seal, err := NewSeal(secret, encrypt)
	if err != nil {
		t.Fatal(err)
	}
	return seal
}

func TestSealedConnectionsCarryAll(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		t.Run(fmt.Sprint("encrypt=", encrypt), func(t *testing.T) {
			a, b := newSealedEnd(t, "a", 1, 1, true, sealOf(t, "s", encrypt)), newSealedEnd(t, "b", 1, 1, true, sealOf(t, "s", encrypt))
			w := newWire(t, b.port)
			assign(1, a, b, w.port, a, b)
			for n := range 20 {
				a.send(n)
				await(t, "the number arrives", func() bool { return len(b.got()) == n+1 && b.got()[n] == int64(n) })
				b.release()
				w.cut()
			}
			await(t, "the credit is back", func() bool { return a.borrowed.Load() == 0 })
			if w.sawHello.Load() == encrypt {
				t.Errorf("plain text on the wire: %v", w.sawHello.Load())
			}
		})
	}
}

func TestSealRefusesOthers(t *testing.T) {
	for _, c := range []struct{ sender, receiver, senderLogs, receiverLogs string }{
		{"other", "s", "does not have this topology's secret", "not authenticated"},
		{"", "s", "cannot reach a worker", "not authenticated"},
		{"s", "", "not authenticated", "only gale workers of the same topology"},
	} {
		a, b := newSealedEnd(t, "a", 1, 1, false, sealOf(t, c.sender, false)), newSealedEnd(t, "b", 1, 1, false, sealOf(t, c.receiver, false))
		assign(1, a, b, b.port, a, b)
		a.send(1)
		await(t, "both say why", func() bool { return a.logged(c.senderLogs) && b.logged(c.receiverLogs) })
		if len(b.got()) > 0 {
			t.Errorf("%+v: a tuple has arrived", c)
		}
	}
}

// A sender that takes any listener must still be refused by the listener's own check.
func TestListenerChecksTheSendersKey(t *testing.T) {
	careless := sealOf(t, "other", true)
	careless.config.VerifyConnection = nil
	a, b := newSealedEnd(t, "a", 1, 1, false, careless), newSealedEnd(t, "b", 1, 1, false, sealOf(t, "s", true))
	assign(1, a, b, b.port, a, b)
	a.send(1)
	await(t, "it is refused", func() bool { return b.logged(errStranger.Error()) })
}
