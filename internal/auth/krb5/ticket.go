package krb5

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Ticket is a ticket with its session key, as a KDC has returned them.
type Ticket struct {
	messages.Ticket
	Key     types.EncryptionKey
	Expires time.Time
}

func ticketOf(reply messages.KDCRepFields) Ticket {
	return Ticket{reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}
}

func tgsPrincipal(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

// Request logs in, and requests a ticket for a server such as zookeeper/HOST, to which @REALM may be added.
//
// It logs in again for each service ticket, and does not use gokrb5's sessions. Those renew in goroutines that cannot
// be awaited, and they keep trying to renew a ticket that has expired while the KDC was down.
func (id Identity) Request(server string) (tgt, serviceTicket Ticket, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the KDC's answer is malformed: %v; check its address in krb5.conf", cause)
		}
	}()
	// A referral to another realm starts a session. Destroy ends that, and empties the credentials, which callers need.
	defer func(kept *credentials.Credentials) {
		id.client.Destroy()
		id.client.Credentials = kept
	}(id.client.Credentials)
	tgt, err = id.logIn()
	if err != nil {
		return tgt, serviceTicket, fmt.Errorf("%s cannot log in by Kerberos: %w", id, explain(err))
	}
	serviceTicket, err = id.ticketFor(server, tgt)
	if err != nil {
		err = fmt.Errorf("%s gets no Kerberos ticket for %s: %w", id, server, explain(err))
	}
	return tgt, serviceTicket, err
}

// logIn returns the ticket-granting ticket.
func (id Identity) logIn() (g Ticket, _ error) {
	if id.cached != nil {
		g.Key, g.Expires = id.cached.Key, id.cached.EndTime
		err := g.Unmarshal(id.cached.Ticket)
		return g, err
	}
	request, err := messages.NewASReqForTGT(id.Realm(), id.client.Config, id.Name())
	if err != nil {
		return g, err
	}
	reply, err := id.client.ASExchange(id.Realm(), request, 0)
	return ticketOf(reply.KDCRepFields), err
}

// ticketFor requests a service ticket in the realm that krb5.conf gives the server's host. If it gives none, ticketFor
// tries the login's own realm, as MIT's client does, and then the default realm, as Java's does.
func (id Identity) ticketFor(server string, tgt Ticket) (Ticket, error) {
	server, namedRealm, _ := strings.Cut(server, "@")
	_, host, _ := strings.Cut(server, "/")
	if realm := cmp.Or(namedRealm, realmOf(id.client.Config, host)); realm != "" {
		return id.ticketIn(realm, server, tgt)
	}
	own, defaultRealm := id.Realm(), id.client.Config.LibDefaults.DefaultRealm
	serviceTicket, err := id.ticketIn(own, server, tgt)
	if err != nil && strings.Contains(err.Error(), unknownServer) && defaultRealm != "" && defaultRealm != own {
		return id.ticketIn(defaultRealm, server, tgt)
	}
	return serviceTicket, err
}

func (id Identity) ticketIn(realm, server string, tgt Ticket) (Ticket, error) {
	if own := id.Realm(); realm != own {
		_, reply, err := id.client.TGSREQGenerateAndExchange(tgsPrincipal(realm), own, tgt.Ticket, tgt.Key, false)
		if err != nil {
			return Ticket{}, fmt.Errorf("cannot pass from %s to %s: %w", own, realm, err)
		}
		tgt = ticketOf(reply.KDCRepFields)
	}
	_, reply, err := id.client.TGSREQGenerateAndExchange(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, server), realm, tgt.Ticket, tgt.Key, false)
	return ticketOf(reply.KDCRepFields), err
}
