package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	pollInterval = 200 * time.Millisecond
	// failoverTimeout is how long polls may fail after one has succeeded, so that a standby Nimbus can take over.
	failoverTimeout = time.Minute
)

// Follow polls a topology's update, and writes each step to progress. It returns the status once the update is done
// or paused, and an error if it is halted. If ctx ends first, the update goes on without the client.
func Follow(ctx context.Context, nimbus thrift.Caller, name string, progress io.Writer) (gale.UpdateStatus, error) {
	var lastLine string
	var lastAnswer time.Time // It starts at zero, so a failure of the first poll is final.
	for {
		status, err := gale.GetUpdate.Call(ctx, nimbus, storm.NameArgs{Name: name})
		refused := errors.As(err, new(*storm.NotAliveException)) || errors.As(err, new(*storm.InvalidTopologyException))
		if err == nil {
			lastAnswer = time.Now()
		} else if refused || time.Since(lastAnswer) > failoverTimeout {
			return status, err
		}
		switch status.Phase {
		case gale.UpdateDone, gale.UpdatePaused:
			return status, nil
		case gale.UpdateHalted:
			return status, fmt.Errorf("the update is halted, since %s; see gale get-errors %s, and undo it with gale update %[2]s --rollback", status.Reason, name)
		case gale.UpdateRolling:
			if lastLine == "" {
				fmt.Fprintln(progress, describeWait(cluster.IsNative(topologies.Runtime(ctx, nimbus, name).Runtime)))
			}
			if line := fmt.Sprintf("Replaced %d of %d workers\n", status.Replaced, status.Workers); line != lastLine {
				fmt.Fprint(progress, line)
				lastLine = line
			}
		}
		if !backoff.Sleep(ctx, pollInterval) {
			return status, fmt.Errorf("the update goes on; follow it with gale update %s", name)
		}
	}
}

// describeWait says what each step waits for, so that the long step of a stock worker is not taken for a hang.
func describeWait(native bool) string {
	const always = "Each step waits until its new workers report that they have run for the settle time"
	if native {
		return always
	}
	return always + ". If they are stock workers, which report once a minute (executor.metrics.frequency.secs), that takes about 90 s"
}
