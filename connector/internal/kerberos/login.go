// Package kerberos gets the tickets of a connector, and shows them as SASL's GSSAPI or as HTTP's Negotiate.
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
	// otherCache matches the names of caches that are no file.
	otherCache = regexp.MustCompile(`^(API|DIR|KCM|KEYRING|MEMORY|MSLSA):`)
)

// Validate checks the settings, if there are any. Their files are on the workers, and cannot be checked yet.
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

// Login keeps a task's tickets, one for each server. Any goroutine may use it, and it needs no closing.
type Login struct {
	task     *topology.Task
	settings connector.Kerberos

	mu      sync.Mutex
	tickets map[string]*renewal.Cache[ticket]
}

// NewLogin reads no file and asks no KDC yet. service is the default of that setting.
func NewLogin(task *topology.Task, settings connector.Kerberos, service string) *Login {
	settings.Service = cmp.Or(settings.Service, service)
	return &Login{task: task, settings: settings}
}

// principalAt takes a host by the name that it was given, since DNS could be made to name another server.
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

// fetch does not wait for gokrb5 once ctx has ended. That takes no context, but gives up on a silent KDC within seconds.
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

// Refused records that a host has not taken its ticket, so that a new one is soon fetched.
func (l *Login) Refused(host string) { l.cacheOf(l.principalAt(host)).Refused() }

// Negotiate adds a token of SPNEGO to a request, for the host in its URL.
func (l *Login) Negotiate(request *http.Request) error {
	server := l.principalAt(request.URL.Hostname())
	t, err := l.cacheOf(server).Get(request.Context())
	if err != nil {
		return err
	}
	return spnego.SetSPNEGOHeader(t.client, request, server)
}
