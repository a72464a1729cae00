// Package update is the client side of a rolling update. [Begin] uploads the new code and starts the update, and
// [Follow] reports its progress. Nimbus replaces the workers, and goes on if the client leaves.
package update

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gale/gale/internal/client/confcheck"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Request says what an update changes, and how fast.
type Request struct {
	Topology string
	// Source has the new code. If it is nil, only the configuration changes. For a Java jar (see [IsJavaJar]), its Args
	// are the main class and that class's arguments.
	Source *pack.Source
	// ReplaceArgs lets a Go source without Args change the running program's arguments.
	ReplaceArgs bool
	// Changes override both the source's configuration and the running topology's.
	Changes conf.Config
	Pace    gale.Pace
	// Canary chooses the workers to replace before the update pauses. The zero value never pauses.
	Canary gale.Selection
	// Java runs the main class of a Java jar.
	Java mainclass.Launcher
	// Stderr gets warnings, and the progress of the upload.
	Stderr io.Writer
}

const keepsWorkers = "an update keeps the number of workers; change it with gale rebalance -n"

// Begin returns once Nimbus has accepted the update.
func Begin(ctx context.Context, nimbus *nimbusclient.Client, r Request) error {
	// The lookup comes first, so that a wrong name fails before a slow build.
	running, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: r.Topology})
	if err != nil {
		return err
	}
	if workers, set := conf.TopologyWorkers.Lookup(r.Changes); set && workers != int(running.NumWorkers) {
		return errors.New(keepsWorkers)
	}
	next, err := uploader{r, nimbus, running}.upload(ctx)
	if err != nil {
		return err
	}
	cfg := conf.Merge(next.conf, r.Changes)
	// In the source, another number is only a warning: the topology may have been rebalanced since that was written.
	if workers, set := conf.TopologyWorkers.Lookup(cfg); set && workers != int(running.NumWorkers) {
		console.Warn(r.Stderr, fmt.Sprintf("the source asks for %d workers, but %s", workers, keepsWorkers))
	}
	console.Warn(r.Stderr, confcheck.IneffectiveChanges(ctx, nimbus, r.Topology, cfg)...)
	jsonConf, err := cfg.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = gale.BeginUpdate.Call(ctx, nimbus, gale.UpdateArgs{
		Name: r.Topology, Location: next.jarLocation, Topology: next.topology, JSONConf: string(jsonConf),
		Pace: r.Pace, First: r.Canary,
	})
	if err != nil || next.credentials == nil {
		return err
	}
	_, err = storm.UploadNewCredentials.Call(ctx, nimbus, storm.CredentialsArgs{Name: r.Topology, Creds: *next.credentials})
	return err
}
