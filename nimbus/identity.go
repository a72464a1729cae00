package nimbus

import (
	"context"
	"errors"
)

// errStateReplaced makes Nimbus start again. If it kept the old state's id, it would take every blob and
// checkpoint on its disk for a leftover, and remove it.
var errStateReplaced = errors.New("ZooKeeper holds another cluster's state than before, or an empty one")

// checkIdentity fails unless the stored state is the one with which Nimbus has started.
func (d *daemon) checkIdentity(ctx context.Context) error {
	identity, err := d.State.Nimbuses.ClusterID(ctx)
	if err == nil && identity != d.Blobs.Cluster {
		return errStateReplaced
	}
	return err
}

// watchIdentity fails once the stored state has been replaced. Without it, a standby would refuse the new leader's
// blobs until it led itself.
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
