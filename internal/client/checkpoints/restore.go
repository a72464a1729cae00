package checkpoints

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// restoreTimeout is how long workers may take to find a savepoint that the client cannot see.
const restoreTimeout = time.Minute

// CheckSavepoint reports whether the client can read a savepoint. A savepoint that Nimbus keeps must be readable, or
// that is an error. Any other may be readable only on the workers' hosts.
func CheckSavepoint(ctx context.Context, nimbus thrift.Caller, location string) (readable bool, _ error) {
	log, err := Open(nimbus, location)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, hintAfter)
	defer cancel()
	if _, err = log.Newest(ctx); strings.HasPrefix(location, checkpoint.NimbusScheme) {
		return err == nil, err
	}
	return err == nil, nil
}

// AwaitRestore waits until the workers of a new topology have found its savepoint. If they do not, it kills the
// topology and returns an error.
func AwaitRestore(ctx context.Context, nimbus thrift.Caller, name string) error {
	why := fmt.Errorf("no worker has found it in %v, and it cannot be read from here", restoreTimeout)
	for began := time.Now(); time.Since(began) < restoreTimeout; {
		stats, err := checkpointStats(ctx, nimbus, name)
		if err != nil || stats.ID > 0 {
			return err
		} else if stats.Error != "" {
			why = errors.New(stats.Error)
			break
		} else if !backoff.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
	_, err := storm.KillTopologyWithOpts.Call(ctx, nimbus, storm.KillArgs{Name: name, Options: storm.KillOptions{WaitSecs: new(int32(0))}})
	return errors.Join(fmt.Errorf("the topology cannot start from the savepoint, and is killed again: %w", why), err)
}

// ReportIfResumed tells the user if a new topology continues from the state of a killed one of the same name. It
// prints nothing for Storm's Nimbus, which knows no checkpoints.
func ReportIfResumed(ctx context.Context, nimbus thrift.Caller, name string, to io.Writer) {
	if storage, err := gale.GetStorage.Call(ctx, nimbus, storm.NameArgs{Name: name}); err == nil && storage.Resumes != "" {
		fmt.Fprintf(to, "Resuming from the last checkpoint of %s. With --fresh it would start empty.\n", storage.Resumes)
	}
}
