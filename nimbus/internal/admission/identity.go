package admission

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

const (
	principalKey = "topology.submitter.principal"
	schemeKey    = "storm.zookeeper.topology.auth.scheme"
)

// setIdentity writes into a new topology's configuration who owns it, and how its stock workers log in to ZooKeeper.
func (p Policy) setIdentity(cfg conf.Config) {
	owner := cmp.Or(p.Owner, conf.TopologySubmitterUser.Get(cfg), p.User)
	cfg[conf.TopologySubmitterUser.Name] = owner
	delete(cfg, principalKey)
	if p.Owner != "" {
		cfg[principalKey] = owner
		// Storm's daemons check only this list, and not the owner.
		if users := conf.TopologyUsers.Get(cfg); !slices.Contains(users, owner) {
			cfg[conf.TopologyUsers.Name] = append(users, owner)
		}
	}
	if !store.HasACLs(p.Conf) {
		delete(cfg, schemeKey)
		delete(cfg, conf.ZooKeeperTopologyPayload.Name)
		return
	}
	if !strings.Contains(conf.ZooKeeperTopologyPayload.Get(cfg), ":") {
		cfg[conf.ZooKeeperTopologyPayload.Name] = rand.Text() + ":" + rand.Text()
	}
	cfg[schemeKey], cfg[conf.ZooKeeperSuperACL.Name] = "digest", store.SuperACL(p.Conf)
}

// keepIdentity undoes any change to the keys that setIdentity has set. Storm's client sends a new payload with
// every request.
func keepIdentity(next, old conf.Config) {
	keepKeys(next, old, principalKey, schemeKey, conf.ZooKeeperTopologyPayload.Name, conf.ZooKeeperSuperACL.Name)
}

// keepKeys gives keys the values that they have in old, or none.
func keepKeys(next, old conf.Config, keys ...string) {
	for _, key := range keys {
		delete(next, key)
		if old[key] != nil {
			next[key] = old[key]
		}
	}
}
