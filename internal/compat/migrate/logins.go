package migrate

import (
	"context"
	"errors"
	"io/fs"

	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// loginBlockers returns why gale's Nimbus could not use ZooKeeper or Pacemaker with cfg. running is the configuration
// of the Nimbus that leads now.
func loginBlockers(ctx context.Context, cfg, running conf.Config) (found []string) {
	// The files of Nimbus may be on another host, or closed to this account. There, gale conf check reads them.
	err := store.Check(conf.ForDaemon(cfg, "nimbus"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		found = append(found, "gale nimbus would not start: "+err.Error())
	}
	for _, err := range pacemaker.Reach(ctx, cfg) {
		found = append(found, "gale could not read heartbeats from "+err.Error())
	}
	if pacemaker.IsUsed(running) && !pacemaker.IsUsed(cfg) {
		found = append(found, "Nimbus reads heartbeats from Pacemaker, which this configuration lacks: use the storm.yaml of Nimbus")
	}
	return found
}
