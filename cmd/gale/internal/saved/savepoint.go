// Package saved asks for savepoints, and shows what checkpoints hold.
package saved

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

const (
	pollGap = 200 * time.Millisecond
	// The wait is explained after hintAfter, and given up after patience.
	hintAfter, patience = 15 * time.Second, time.Hour
)

// Savepoint returns the location of a new savepoint. With stop, it is the last that the topology commits before it is killed.
func Savepoint(ctx context.Context, nimbus thrift.Caller, name string, stop bool, hints io.Writer) (string, error) {
	request := gale.SavepointArgs{Name: name, Request: gale.SavepointRequest{Label: rand.Text(), Last: stop}}
	location, err := await(ctx, nimbus, request, hints)
	// The answer must be followed up even after Ctrl-C, or the topology would stay without commits.
	ctx = context.WithoutCancel(ctx)
	if err == nil && stop {
		if _, err = storm.KillTopologyWithOpts.Call(ctx, nimbus, storm.KillArgs{Name: name, Options: storm.KillOptions{WaitSecs: new(int32(0))}}); err != nil {
			return "", fmt.Errorf("the savepoint is %s, but the topology is not killed, and commits nothing until it is: %w", location, err)
		}
		return location, nil
	}
	// A request that stayed would be served again by each new coordinator.
	_, _ = gale.RequestSavepoint.Call(ctx, nimbus, gale.SavepointArgs{Name: name})
	return location, err
}

func await(ctx context.Context, nimbus thrift.Caller, args gale.SavepointArgs, hints io.Writer) (string, error) {
	hinted := false
	for began := time.Now(); time.Since(began) < patience; {
		if _, err := gale.RequestSavepoint.Call(ctx, nimbus, args); err != nil {
			return "", err
		}
		stats, err := statsOf(ctx, nimbus, args.Name)
		if err != nil {
			return "", err
		}
		if result := stats.Savepoint; result != nil && result.Label == args.Request.Label {
			if result.Error != "" {
				return "", errors.New("the savepoint has failed: " + result.Error)
			}
			return result.Location, nil
		}
		if !hinted && time.Since(began) > hintAfter {
			hinted = true
			fmt.Fprintln(hints, "gale: still waiting for a checkpoint; gale get-errors shows whether they fail")
		}
		select {
		case <-time.After(pollGap):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return "", fmt.Errorf("no savepoint was done in %v; see gale get-errors", patience)
}

// statsOf returns zeros if no worker has reported any.
func statsOf(ctx context.Context, nimbus thrift.Caller, name string) (gale.CheckpointStats, error) {
	reports, err := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name})
	for _, r := range reports {
		if r.Stats != nil && r.Stats.Checkpoints != nil {
			return *r.Stats.Checkpoints, nil
		}
	}
	return gale.CheckpointStats{}, err
}
