package nimbus

import (
	"context"
	"errors"
)

// errStateReplaced makes Nimbus start again. With the old state's identity it would take
// every blob and checkpoint on its disk for a leftover, and remove it.
var errStateReplaced = errors.New("ZooKeeper holds another cluster's state than before, or an empty one")

// checkIdentity fails unless the stored state is the one that Nimbus has started on.
func (d *daemon) checkIdentity(ctx context.Context) error {
	identity, err := d.State.Nimbuses.ClusterID(ctx)
	if err == nil && identity != d.Blobs.Cluster {
		return errStateReplaced
	}
	return err
}

// watchIdentity is for a standby, which would otherwise refuse the leader's blobs until it leads itself.
func (d *daemon) watchIdentity(ctx context.Context) error {
	for changed := d.State.Nimbuses.Watch(ctx); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		if err := d.checkIdentity(ctx); errors.Is(err, errStateReplaced) {
			return err
		}
	}
}
