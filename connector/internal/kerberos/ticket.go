package kerberos

import (
	"fmt"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// ticket is a service ticket for one server.
type ticket struct {
	// client contains the ticket, because the libraries accept one only in this form. It knows no KDC, and runs no
	// goroutine.
	client  *client.Client
	keyType int32
	expires time.Time
}

// issuedTicket is a ticket with its session key, as a KDC has returned them.
type issuedTicket struct {
	ticket  messages.Ticket
	key     types.EncryptionKey
	expires time.Time
}

func issuedTicketOf(reply messages.KDCRepFields) issuedTicket {
	return issuedTicket{reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}
}

func tgsPrincipal(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

// requestTicket logs in again for each service ticket, and does not use gokrb5's sessions. Those renew in goroutines
// that cannot be awaited, and they keep trying to renew a ticket that has expired while the KDC was down.
func (l *Login) requestTicket(server string) (_ ticket, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the KDC's answer is malformed: %v; check its address in krb5.conf", cause)
		}
	}()
	id, err := l.loadIdentity()
	if err != nil {
		return ticket{}, fmt.Errorf("cannot log in by Kerberos: %w", err)
	}
	defer id.Destroy() // A referral to another realm starts a session.
	tgt, err := id.logIn()
	if err != nil {
		return ticket{}, fmt.Errorf("%s cannot log in by Kerberos: %w", id, explain(err))
	}
	serviceTicket, err := id.ticketFor(server, tgt)
	if err != nil {
		return ticket{}, fmt.Errorf("%s gets no Kerberos ticket for %s: %w", id, server, explain(err))
	}
	return id.wrapTickets(server, tgt, serviceTicket)
}

// logIn returns the ticket-granting ticket.
func (id identity) logIn() (g issuedTicket, _ error) {
	if id.cached != nil {
		g.key, g.expires = id.cached.Key, id.cached.EndTime
		err := g.ticket.Unmarshal(id.cached.Ticket)
		return g, err
	}
	request, err := messages.NewASReqForTGT(id.Credentials.Realm(), id.Config, id.Credentials.CName())
	if err != nil {
		return g, err
	}
	reply, err := id.ASExchange(id.Credentials.Realm(), request, 0)
	return issuedTicketOf(reply.KDCRepFields), err
}

// ticketFor requests a service ticket in the realm that krb5.conf gives the server's host. If it gives none, ticketFor
// tries the login's own realm, as MIT's client does, and then the default realm, as Java's does.
func (id identity) ticketFor(server string, tgt issuedTicket) (issuedTicket, error) {
	_, host, _ := strings.Cut(server, "/")
	if realm := realmOf(id.Config, host); realm != "" {
		return id.ticketIn(realm, server, tgt)
	}
	own, defaultRealm := id.Credentials.Realm(), id.Config.LibDefaults.DefaultRealm
	serviceTicket, err := id.ticketIn(own, server, tgt)
	if err != nil && strings.Contains(err.Error(), unknownServer) && defaultRealm != "" && defaultRealm != own {
		return id.ticketIn(defaultRealm, server, tgt)
	}
	return serviceTicket, err
}

func (id identity) ticketIn(realm, server string, tgt issuedTicket) (issuedTicket, error) {
	if own := id.Credentials.Realm(); realm != own {
		_, reply, err := id.TGSREQGenerateAndExchange(tgsPrincipal(realm), own, tgt.ticket, tgt.key, false)
		if err != nil {
			return issuedTicket{}, fmt.Errorf("cannot pass from %s to %s: %w", own, realm, err)
		}
		tgt = issuedTicketOf(reply.KDCRepFields)
	}
	_, reply, err := id.TGSREQGenerateAndExchange(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, server), realm, tgt.ticket, tgt.key, false)
	return issuedTicketOf(reply.KDCRepFields), err
}

// wrapTickets puts the tickets into a new client. They are stored as never expiring, because the Login decides when to
// replace them.
func (id identity) wrapTickets(server string, tgt, serviceTicket issuedTicket) (ticket, error) {
	// A KDC may return the name in another spelling. The server identifies the ticket by its key, but the client looks
	// it up by this name.
	serviceTicket.ticket.SName.NameString = strings.Split(server, "/")
	cache := new(credentials.CCache)
	cache.DefaultPrincipal.Realm = id.Credentials.Realm()
	cache.DefaultPrincipal.PrincipalName = id.Credentials.CName()
	for _, g := range []issuedTicket{tgt, serviceTicket} {
		encoded, err := g.ticket.Marshal()
		if err != nil {
			return ticket{}, err
		}
		entry := &credentials.Credential{Ticket: encoded, Key: g.key, AuthTime: time.Now(), EndTime: time.Now().AddDate(100, 0, 0)}
		entry.Server.PrincipalName = g.ticket.SName
		cache.Credentials = append(cache.Credentials, entry)
	}
	holder, err := client.NewFromCCache(cache, config.New())
	return ticket{holder, serviceTicket.key.KeyType, serviceTicket.expires}, err
}
