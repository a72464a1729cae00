package admission

import (
	"crypto/rand"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/jvm"
)

// stormSASLSecretKey is where Storm's workers find the secret of their connections.
const stormSASLSecretKey = "storm.zookeeper.topology.auth.payload"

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
		} else if cfg[stormSASLSecretKey] == nil {
			cfg[stormSASLSecretKey] = rand.Text()
		}
	}
	return nil
}

// keepSecrets lets the new workers of an update talk to the old ones.
func keepSecrets(cfg, old conf.Config) {
	for _, key := range []string{conf.TransportSecret.Name, stormSASLSecretKey} {
		if secret, ok := old[key]; ok {
			cfg[key] = secret
		}
	}
}
