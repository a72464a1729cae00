// Package kerberos obtains and caches a connector's Kerberos tickets. It presents them by SASL GSSAPI for Kafka, and by
// SPNEGO for HTTP.
//
// Start with [Login]. The package krb5 reads the files and talks to the KDC.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/renewal"
	"github.com/gale/gale/topology"
)

var (
	principalForm = regexp.MustCompile(`^[^\s@/]+(/[^\s@/]+)*(@[^\s@]+)?$`)
	serviceForm   = regexp.MustCompile(`^[^\s@/]+(/[^\s@/]+)?$`)
	// otherCache matches the names of ticket caches that are not files.
	otherCache = regexp.MustCompile(`^(API|DIR|KCM|KEYRING|MEMORY|MSLSA):`)
)

// Validate checks the settings, which may be nil. It does not check the files, because they are on the workers' hosts.
func Validate(k *connector.Kerberos) error {
	if k == nil {
		return nil
	}
	ways := 0
	for _, setting := range []string{k.Keytab, string(k.Password), k.TicketCache} {
		if setting != "" {
			ways++
		}
	}
	switch {
	case ways != 1:
		return errors.New("kerberos needs exactly one of keytab, password and ticket_cache")
	case k.Principal != "" && !principalForm.MatchString(k.Principal):
		return fmt.Errorf("kerberos.principal must be such as gale@EXAMPLE.COM or gale/_HOST, not %q", k.Principal)
	case k.Service != "" && !serviceForm.MatchString(k.Service) || strings.Contains(k.Service, hostPlaceholder):
		return fmt.Errorf("kerberos.service must be a name such as kafka, which gets each server's host, or NAME/HOST for all servers, not %q", k.Service)
	case otherCache.MatchString(k.TicketCache):
		return fmt.Errorf("kerberos.ticket_cache must be a file, as from kinit -c FILE:PATH, not %q", k.TicketCache)
	}
	return connector.Required("kerberos.principal", k.Principal != "" || k.TicketCache != "")
}

// maxServers bounds the tickets that a login keeps.
const maxServers = 4096

// Login caches a task's tickets, one for each server. It is safe for concurrent use, and need not be closed.
type Login struct {
	task     *topology.Task
	settings connector.Kerberos

	mu      sync.Mutex
	tickets map[string]*renewal.Cache[ticket]
}

// NewLogin returns a login that reads its files and contacts the KDC on first use. service is the default for
// settings.Service.
func NewLogin(task *topology.Task, settings connector.Kerberos, service string) *Login {
	settings.Service = cmp.Or(settings.Service, service)
	return &Login{task: task, settings: settings}
}

// principalAt returns the principal of the server on a host. It does not canonicalize the name, because a forged DNS
// answer could then name another server.
func (l *Login) principalAt(host string) string {
	if strings.Contains(l.settings.Service, "/") {
		return l.settings.Service
	}
	return l.settings.Service + "/" + strings.ToLower(strings.TrimSuffix(host, "."))
}

func (l *Login) cacheOf(server string) *renewal.Cache[ticket] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cache := l.tickets[server]; cache != nil {
		return cache
	}
	if l.tickets == nil || len(l.tickets) >= maxServers {
		l.tickets = map[string]*renewal.Cache[ticket]{}
	}
	fetch := func(ctx context.Context) (ticket, time.Time, error) {
		t, err := l.fetch(ctx, server)
		return t, t.expires, err
	}
	l.tickets[server] = renewal.New(fetch, l.task.ReportError)
	return l.tickets[server]
}

// fetch requests a ticket, and returns early if ctx ends. gokrb5 takes no context, so the request continues in the
// background, but it gives up on a silent KDC within seconds.
func (l *Login) fetch(ctx context.Context, server string) (ticket, error) {
	var t ticket
	done := make(chan error, 1)
	go func() {
		var err error
		t, err = l.requestTicket(server)
		done <- err
	}()
	select {
	case err := <-done:
		return t, err
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
}

// Refused records that a host has refused its ticket, so that a new ticket is fetched soon.
func (l *Login) Refused(host string) { l.cacheOf(l.principalAt(host)).Refused() }

// Negotiate adds a SPNEGO token to a request, for the host in the request's URL.
func (l *Login) Negotiate(request *http.Request) error {
	server := l.principalAt(request.URL.Hostname())
	t, err := l.cacheOf(server).Get(request.Context())
	if err != nil {
		return err
	}
	return spnego.SetSPNEGOHeader(t.client, request, server)
}
