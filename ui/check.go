package ui

import (
	"cmp"
	"context"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
)

// Check returns the error that [Run] would for a wrong setting in cfg, or in a file that cfg names. It binds no port,
// and changes no file.
func Check(cfg conf.Config) error {
	cfg, err := conf.Check(cfg)
	if err != nil {
		return err
	}
	httpAuth, _, err := newSecurity(cfg, nil)
	if err := cmp.Or(conf.CheckSecurity(cfg), thriftauth.NewNimbusDialer(cfg).Check(), err); err != nil {
		return err
	}
	if err := httpAuth.CheckBindHost(cmp.Or(conf.UIHost.Get(cfg), conf.BindHost.Get(cfg))); err != nil {
		return err
	}
	return plugins.Check(context.Background(), cfg, authorizerPlugins(cfg))
}
