package admission

import (
	"fmt"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
)

// unstored lists the keys that apply to one host only, and so are never stored with a topology.
var unstored = []string{
	conf.StormLocalHostname.Name,
	conf.BindHost.Name,
	conf.EmbeddedStore.Name,
}

// checkForStorm refuses values that would crash Storm's workers at each start.
func checkForStorm(runtime string, cfg conf.Config, components ...model.Component) error {
	if jvm.Family(jvm.Release(runtime)) != jvm.Storm {
		return nil
	}
	for _, c := range components {
		if err := conf.CheckForStorm(c.Conf); err != nil {
			return fmt.Errorf("%s %q: %w", c.Role, c.ID, err)
		}
	}
	return conf.CheckForStorm(cfg)
}

// overlay returns a topology's whole configuration: the client's JSON laid over base.
func overlay(base conf.Config, clientJSON string) (conf.Config, error) {
	own, err := stormwire.ParseConf(clientJSON)
	if err != nil {
		return nil, err
	}
	cfg := conf.Merge(base, own)
	for _, key := range unstored {
		delete(cfg, key)
	}
	return cfg, nil
}
