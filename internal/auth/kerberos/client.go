// Package kerberos implements Kerberos logins on top of gokrb5, as SASL's GSSAPI mechanism and as HTTP's Negotiate
// scheme. [Client] and [Token] log in, and [Service] verifies logins.
package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/krb5"
	"github.com/gale/gale/internal/auth/sasl"
)

// ticketCacheTime is how long a ticket is used at most before a new one is requested.
const ticketCacheTime = 5 * time.Minute

// A ticket is a service ticket with its session key, for one client and one service.
type ticket struct {
	krb5.Ticket
	name      types.PrincipalName
	realm     string
	refreshAt time.Time
}

// All clients of a process share their tickets, since many clients make only one call.
var (
	tickets     sync.Map
	kdcRequests singleflight.Group
)

// ticketFor returns a cached ticket or requests a new one. While the KDC does not answer, it keeps returning the old
// ticket until that expires.
func ticketFor(ctx context.Context, login jaas.Section, service string) (ticket, error) {
	id := fmt.Sprint(login, service)
	stored, had := tickets.Load(id)
	if had && time.Now().Before(stored.(ticket).refreshAt) {
		return stored.(ticket), nil
	}
	had = had && time.Now().Before(stored.(ticket).Expires)
	answer := kdcRequests.DoChan(id, func() (any, error) {
		t, err := askKDC(login, service)
		if err != nil && had {
			t, err = stored.(ticket), nil
			t.refreshAt = time.Now().Add(min(ticketCacheTime/10, time.Until(t.Expires)))
		}
		if err == nil {
			tickets.Store(id, t)
		}
		return t, err
	})
	select {
	case a := <-answer:
		return a.Val.(ticket), a.Err
	case <-ctx.Done():
		if had {
			return stored.(ticket), nil
		}
		return ticket{}, fmt.Errorf("the KDC has not answered in time; check its address in krb5.conf: %w", ctx.Err())
	}
}

// askKDC requests a service ticket. It reads its files each time, so that a new keytab or a kinit takes effect.
func askKDC(login jaas.Section, service string) (t ticket, _ error) {
	id, err := identityOf(login)
	if err != nil {
		return t, err
	}
	t.name, t.realm = id.Name(), id.Realm()
	_, t.Ticket, err = id.Request(service)
	t.refreshAt = time.Now().Add(min(ticketCacheTime, time.Until(t.Expires)/2))
	return t, err
}

// recoverPanic turns a panic into an error. It is deferred around calls of gokrb5, which indexes parsed data without
// bounds checks.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("malformed Kerberos data: %v", cause)
	}
}

// Check returns an error if a client's JAAS section could never log in. It does not contact the KDC.
func Check(login jaas.Section) error {
	_, err := identityOf(login)
	return err
}

// Token returns the initial GSS token for SERVICE/HOST, which is all that HTTP's Negotiate needs.
func Token(ctx context.Context, login jaas.Section, service string) ([]byte, error) {
	token, _, err := initSecContext(ctx, login, service)
	return token, err
}

func initSecContext(ctx context.Context, login jaas.Section, service string) ([]byte, session, error) {
	t, err := ticketFor(ctx, login, service)
	if err != nil {
		return nil, session{}, err
	}
	authenticator, err := types.NewAuthenticator(t.realm, t.name)
	if err != nil {
		return nil, session{}, err
	}
	authenticator.SeqNumber &= 1<<30 - 1 // Java reads the number into an int.
	// RFC 4121, 4.1.1: the length of a channel binding, that binding, and the flags.
	flags := append(binary.LittleEndian.AppendUint32(nil, 16), make([]byte, 16)...)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32(flags, gssapi.ContextFlagInteg)}
	request, err := messages.NewAPReq(t.Ticket.Ticket, t.Key, authenticator)
	if err != nil {
		return nil, session{}, err
	}
	token, err := encodeRequest(request)
	return token, session{t.Key, uint64(authenticator.SeqNumber)}, err
}

// Client returns the GSSAPI steps that log in at SERVICE/HOST. If as is set, it asks to impersonate that user.
func Client(ctx context.Context, login jaas.Section, service, as string) sasl.Client {
	var s session
	return func(challenge []byte) (response []byte, done bool, err error) {
		if s.key.KeyValue == nil {
			response, s, err = initSecContext(ctx, login, service)
			return response, false, err
		}
		// This authenticates the server: only it has the key that the message is signed with.
		offer, err := s.unwrap(challenge, acceptor)
		if err == nil && offer[0]&noSecurityLayer == 0 {
			err = errors.New("the server insists on a protection other than auth")
		}
		if err == nil {
			response, err = s.wrap(as, initiator)
		}
		return response, true, err
	}
}
