// Package checkpoints is the client side of checkpoints and savepoints. [TakeSavepoint] asks a running topology for a
// savepoint. [Find] opens stored checkpoints, and [List] and [Dump] show what they hold. restore.go has the checks
// around a submit that starts from one.
package checkpoints

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	pollInterval = 200 * time.Millisecond
	// The wait for a savepoint is explained to the user after hintAfter, and given up after savepointTimeout.
	hintAfter, savepointTimeout = 15 * time.Second, time.Hour
)

// TakeSavepoint waits for a new savepoint, and returns its location. With stop, the topology commits nothing after
// the savepoint, and is then killed.
func TakeSavepoint(ctx context.Context, nimbus thrift.Caller, name string, stop bool, hints io.Writer) (string, error) {
	args := gale.SavepointArgs{Name: name, Request: gale.SavepointRequest{Label: rand.Text(), Last: stop}}
	result, err := awaitSavepoint(ctx, nimbus, args, hints)
	if err != nil {
		// The request would expire by itself, but until then it could hold up the topology's commits.
		_, _ = gale.CancelSavepoint.Call(context.WithoutCancel(ctx), nimbus, args)
		return "", err
	} else if result.Error != "" {
		return "", errors.New("the savepoint has failed: " + result.Error)
	}
	return result.Location, nil
}

// awaitSavepoint repeats the request and polls for its result. The random label makes each repetition the same
// request.
func awaitSavepoint(ctx context.Context, nimbus thrift.Caller, args gale.SavepointArgs, hints io.Writer) (result gale.SavepointResult, err error) {
	hinted := false
	for began := time.Now(); time.Since(began) < savepointTimeout; {
		if _, err := gale.RequestSavepoint.Call(ctx, nimbus, args); err != nil {
			return result, err
		}
		// An interrupt must not lose the answer to the call that kills the topology.
		result, err = gale.FinishSavepoint.Call(context.WithoutCancel(ctx), nimbus, args)
		if err != nil || result.Label != "" {
			return result, err
		}
		if !hinted && time.Since(began) > hintAfter {
			hinted = true
			fmt.Fprintln(hints, "gale: still waiting for a checkpoint, or for another savepoint; gale get-errors shows whether they fail")
		}
		if !backoff.Sleep(ctx, pollInterval) {
			return result, ctx.Err()
		}
	}
	return result, fmt.Errorf("no savepoint was done in %v; see gale get-errors", savepointTimeout)
}

// checkpointStats returns the topology's checkpoint statistics, or zeros if no worker has reported any yet.
func checkpointStats(ctx context.Context, nimbus thrift.Caller, name string) (gale.CheckpointStats, error) {
	reports, err := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name})
	for _, r := range reports {
		if r.Stats != nil && r.Stats.Checkpoints != nil {
			return *r.Stats.Checkpoints, nil
		}
	}
	return gale.CheckpointStats{}, err
}
