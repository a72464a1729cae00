package admission

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/stormwire"
)

// TopologyIDKey is where a topology's configuration holds its id.
const TopologyIDKey = "storm.id"

// unstored are the keys that are true of one host only.
var unstored = []string{
	conf.StormLocalHostname.Name,
	conf.BindHost.Name,
	conf.EmbeddedStore.Name,
}

// overlay returns a topology's whole configuration: base under a client's JSON.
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
