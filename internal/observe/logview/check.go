package logview

import (
	"cmp"
	"fmt"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/conf"
)

// Check returns the error that [Run] would for an invalid cfg, or for the files that it names. It binds no port, and
// writes nothing.
func Check(cfg conf.Config) error {
	server, _, err := newSecurity(cfg)
	if err != nil {
		return err
	}
	return server.CheckBindHost(conf.BindHost.Get(cfg))
}

func newSecurity(cfg conf.Config) (*httpauth.Server, Permit, error) {
	server, httpErr := httpauth.New(cfg, "logviewer")
	authorizer, err := auth.New(cfg, conf.NimbusAuthorizer)
	switch err = cmp.Or(conf.CheckSecurity(cfg), httpErr, err); {
	case err != nil:
		return nil, nil, err
	case server.RequiresLogin():
		return server, authorizer.PermitLogs, nil
	case authorizer.NeedsLogins():
		return nil, nil, fmt.Errorf("%s is set, but all could read every log: set logviewer.filter or logviewer.https.need.client.auth", conf.NimbusAuthorizer.Name)
	}
	return server, nil, nil
}
