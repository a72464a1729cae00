package transport

import (
	"fmt"
	"testing"
)

func authenticatorFor(t *testing.T, secret string, encrypt bool) *Authenticator {
	if secret == "" {
		return nil
	}
	auth, err := NewAuthenticator(secret, encrypt)
	if err != nil {
		t.Fatal(err)
	}
	return auth
}

func TestAuthenticatedConnectionsCarryAll(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		t.Run(fmt.Sprint("encrypt=", encrypt), func(t *testing.T) {
			a, b := newAuthenticatedWorker(t, "a", 1, 1, true, authenticatorFor(t, "s", encrypt)), newAuthenticatedWorker(t, "b", 1, 1, true, authenticatorFor(t, "s", encrypt))
			w := newLossyProxy(t, b.port)
			assign(1, a, b, w.port, a, b)
			for n := range 20 {
				a.send(n)
				await(t, "the number arrives", func() bool { return len(b.got()) == n+1 && b.got()[n] == int64(n) })
				b.release()
				w.cut()
			}
			await(t, "the credit is back", func() bool { return a.inFlight.Load() == 0 })
			if w.sawPlainHandshake.Load() == encrypt {
				t.Errorf("plain text on the wire: %v", w.sawPlainHandshake.Load())
			}
		})
	}
}

func TestAuthenticationRefusesOthers(t *testing.T) {
	for _, c := range []struct{ sender, receiver, senderLogs, receiverLogs string }{
		{"other", "s", "does not have this topology's secret", "not authenticated"},
		{"", "s", "cannot reach a worker", "not authenticated"},
		{"s", "", "not authenticated", "only gale workers of the same topology"},
	} {
		a, b := newAuthenticatedWorker(t, "a", 1, 1, false, authenticatorFor(t, c.sender, false)), newAuthenticatedWorker(t, "b", 1, 1, false, authenticatorFor(t, c.receiver, false))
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
	careless := authenticatorFor(t, "other", true)
	careless.config.VerifyConnection = nil
	a, b := newAuthenticatedWorker(t, "a", 1, 1, false, careless), newAuthenticatedWorker(t, "b", 1, 1, false, authenticatorFor(t, "s", true))
	assign(1, a, b, b.port, a, b)
	a.send(1)
	await(t, "it is refused", func() bool { return b.logged(errWrongSecret.Error()) })
}
