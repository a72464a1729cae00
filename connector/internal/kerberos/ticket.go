package kerberos

import (
	"fmt"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/gale/gale/internal/auth/krb5"
)

// ticket is a service ticket for one server.
type ticket struct {
	// client contains the ticket, because the libraries accept one only in this form. It knows no KDC, and runs no
	// goroutine.
	client  *client.Client
	key     types.EncryptionKey
	expires time.Time
}

func (l *Login) requestTicket(server string) (ticket, error) {
	id, err := l.loadIdentity()
	if err != nil {
		return ticket{}, fmt.Errorf("cannot log in by Kerberos: %w", err)
	}
	tgt, serviceTicket, err := id.Request(server)
	if err != nil {
		return ticket{}, err
	}
	return wrapTickets(id, server, tgt, serviceTicket)
}

// wrapTickets puts the tickets into a new client. They are stored as never expiring, because the Login decides when to
// replace them.
func wrapTickets(id krb5.Identity, server string, tgt, serviceTicket krb5.Ticket) (ticket, error) {
	// A KDC may return the name in another spelling. The server identifies the ticket by its key, but the client looks
	// it up by this name.
	serviceTicket.SName.NameString = strings.Split(server, "/")
	cache := new(credentials.CCache)
	cache.DefaultPrincipal.Realm = id.Realm()
	cache.DefaultPrincipal.PrincipalName = id.Name()
	for _, g := range []krb5.Ticket{tgt, serviceTicket} {
		encoded, err := g.Marshal()
		if err != nil {
			return ticket{}, err
		}
		entry := &credentials.Credential{Ticket: encoded, Key: g.Key, AuthTime: time.Now(), EndTime: time.Now().AddDate(100, 0, 0)}
		entry.Server.PrincipalName = g.SName
		cache.Credentials = append(cache.Credentials, entry)
	}
	holder, err := client.NewFromCCache(cache, config.New())
	return ticket{holder, serviceTicket.Key, serviceTicket.Expires}, err
}
