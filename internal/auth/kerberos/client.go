// Package kerberos implements Kerberos logins on top of gokrb5, as SASL's GSSAPI mechanism and as HTTP's Negotiate
// scheme. [Client] and [Token] log in, and [Service] verifies logins.
package kerberos

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/sasl"
)

// ticketCacheTime is how long a ticket is used before a new one is requested. Servers accept a ticket for that long
// after it expires.
const ticketCacheTime = maxSkew

// A ticket is a service ticket with its session key, for one client and one service.
type ticket struct {
	messages.Ticket
	key       types.EncryptionKey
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
// ticket.
func ticketFor(ctx context.Context, login jaas.Section, service string) (ticket, error) {
	id := fmt.Sprint(login, service)
	stored, had := tickets.Load(id)
	if had && time.Now().Before(stored.(ticket).refreshAt) {
		return stored.(ticket), nil
	}
	answer := kdcRequests.DoChan(id, func() (any, error) {
		t, err := askKDC(login, service)
		if err != nil && had {
			t, err = stored.(ticket), nil
			t.refreshAt = time.Now().Add(ticketCacheTime / 10)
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
		return ticket{}, ctx.Err()
	}
}

// askKDC requests a service ticket. It reads its files each time, so that a new keytab or a kinit takes effect.
func askKDC(login jaas.Section, service string) (t ticket, err error) {
	defer recoverPanic(&err)
	c, err := newClient(login)
	if err != nil {
		return t, err
	}
	defer c.Destroy()
	t.name = c.Credentials.CName()
	t.realm = c.Credentials.Realm()
	t.refreshAt = time.Now().Add(ticketCacheTime)
	t.Ticket, t.key, err = c.GetServiceTicket(service)
	if err != nil {
		err = fmt.Errorf("%s gets no Kerberos ticket for %s: %w", t.name.PrincipalNameString(), service, err)
	}
	return t, err
}

func newClient(login jaas.Section) (*client.Client, error) {
	settings, err := config.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, fmt.Errorf("%w; check KRB5_CONFIG", err)
	}
	noFAST := client.DisablePAFXFAST(true) // Active Directory does not support FAST.
	if strings.EqualFold(login["useKeyTab"], "true") {
		keys, err := loadKeytab(login["keyTab"])
		name, realm, _ := strings.Cut(login["principal"], "@")
		if err != nil || name == "" {
			return nil, cmp.Or(err, errors.New("a JAAS section with useKeyTab needs a principal"))
		}
		return client.NewWithKeytab(name, cmp.Or(realm, settings.LibDefaults.DefaultRealm), keys, settings, noFAST), nil
	}
	if !strings.EqualFold(login["useTicketCache"], "true") {
		return nil, errors.New("a JAAS section for Kerberos needs useKeyTab=true or useTicketCache=true")
	}
	path := strings.TrimPrefix(cmp.Or(login["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, fmt.Errorf("run kinit, with a ticket cache that is a file: %w", err)
	}
	return client.NewFromCCache(cache, settings, noFAST)
}

func loadKeytab(path string) (_ *keytab.Keytab, err error) {
	defer recoverPanic(&err)
	data, err := os.ReadFile(strings.TrimPrefix(cmp.Or(path, "/etc/krb5.keytab"), "file:"))
	if err != nil {
		return nil, fmt.Errorf("keytab: %w", err)
	}
	keys := keytab.New()
	// The library's error is dropped, since it quotes the secret content of the file.
	if keys.Unmarshal(data) != nil {
		return nil, fmt.Errorf("%s is no keytab", path)
	}
	return keys, nil
}

// recoverPanic turns a panic into an error. It is deferred around calls of gokrb5, which indexes parsed data without
// bounds checks.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("malformed Kerberos data: %v", cause)
	}
}

// Check returns an error if a client's JAAS section could never log in. It does not contact the KDC.
func Check(login jaas.Section) (err error) {
	defer recoverPanic(&err)
	_, err = newClient(login)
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
	request, err := messages.NewAPReq(t.Ticket, t.key, authenticator)
	if err != nil {
		return nil, session{}, err
	}
	token, err := encodeRequest(request)
	return token, session{t.key, uint64(authenticator.SeqNumber)}, err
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
