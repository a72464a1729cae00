package supervisor

import (
	"cmp"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// Check fails as [Run] would for a fault in cfg, or in the files that it names. It binds no port, and writes nothing.
func Check(cfg conf.Config) error {
	cfg, err := conf.Check(cfg)
	if err != nil {
		return err
	}
	_, hostErr := conf.DaemonHost(cfg, conf.SupervisorUseIP)
	n := &node{cfg: cfg}
	return cmp.Or(conf.CheckProtection(cfg), hostErr, n.secure(), store.Check(cfg))
}
