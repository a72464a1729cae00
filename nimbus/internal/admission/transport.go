package admission

import (
	"crypto/rand"
	"fmt"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// secureTransport gives a topology's workers a new secret with which they authenticate each other. Native workers
// get one unless the topology opts out. Storm's workers get one if the topology or the cluster asks for it.
func (p Policy) secureTransport(cfg conf.Config, runtime string) error {
	native := cluster.IsNative(runtime)
	authenticate := conf.TransportAuthentication.Get(conf.Merge(p.Conf, cfg))
	for _, key := range []conf.Key[bool]{conf.NettyAuthentication, conf.NettyTLS} {
		if !key.Get(p.Conf) && !key.Get(cfg) {
			continue
		}
		if !native && (key.Name == conf.NettyTLS.Name || jvm.Family(runtime) != jvm.Storm) {
			return fmt.Errorf("%s is set, and gale cannot give that to the workers of %s; remove the key from the topology and from Nimbus to run without it", key.Name, runtime)
		}
		cfg[key.Name], authenticate = true, true
	}
	// Storm's workers find their secret there. A native topology needs it after a hand-back to Storm.
	if conf.NettyAuthentication.Get(cfg) && cfg[conf.ZooKeeperTopologyPayload.Name] == nil {
		cfg[conf.ZooKeeperTopologyPayload.Name] = rand.Text()
	}
	delete(cfg, conf.TransportSecret.Name)
	if native && authenticate {
		cfg[conf.TransportSecret.Name] = rand.Text()
	}
	return nil
}

// keepTransport gives an update the secret of the running workers, or none if they have none, since old and new
// workers must talk to each other.
func keepTransport(next conf.Config, old Running, changes string) error {
	key := conf.TransportAuthentication
	was, stored := key.Lookup(old.Conf)
	if !stored {
		was = conf.TransportSecret.Get(old.Conf) != ""
	}
	own, _ := stormwire.ParseConf(changes) // overlay has checked it
	if asked, stated := key.Lookup(own); stated && asked != was && cluster.IsNative(old.Record.Runtime) {
		return fmt.Errorf("an update cannot change %s: %s", key.Name, updateCure)
	}
	keepKeys(next, old.Conf, key.Name, conf.TransportSecret.Name)
	return nil
}
