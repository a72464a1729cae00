package admission

import (
	"crypto/rand"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/jvm"
)

// sealTransport gives a topology's workers a new secret, if it or the cluster asks for one.
func (p Policy) sealTransport(cfg conf.Config, runtime string) error {
	delete(cfg, conf.TransportSecret.Name)
	for _, key := range []conf.Key[bool]{conf.NettyAuthentication, conf.NettyTLS} {
		if !key.Get(p.Conf) && !key.Get(cfg) {
			continue
		}
		if runtime != cluster.NativeRuntime && (key.Name == conf.NettyTLS.Name || jvm.Family(runtime) != jvm.Storm) {
			return fmt.Errorf("%s is set, and gale cannot give that to the workers of %s; remove the key from the topology and from Nimbus to run without it", key.Name, runtime)
		}
		cfg[key.Name] = true
		if runtime == cluster.NativeRuntime {
			cfg[conf.TransportSecret.Name] = rand.Text()
		} else if cfg[conf.ZooKeeperTopologyPayload.Name] == nil {
			// That is where Storm's workers find the secret of their connections.
			cfg[conf.ZooKeeperTopologyPayload.Name] = rand.Text()
		}
	}
	return nil
}
