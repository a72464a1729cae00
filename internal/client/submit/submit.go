package submit

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// PackFunc packs a topology whose Go code, if it has any, must run on the given GOOS/GOARCH platforms.
type PackFunc func(platforms []string) (*PackedTopology, error)

// PackAndSubmit is the whole of gale submit: it packs a topology for the cluster's platforms, and submits it.
//
// If overrides name a savepoint to start from, that is checked before the slow build. A savepoint in a directory or a
// bucket may be readable only on the workers' hosts. In that case the call waits until the workers have found it, and
// kills the topology if they do not.
func PackAndSubmit(ctx context.Context, nimbus *nimbusclient.Client, name string, overrides conf.Config, pack PackFunc, stderr io.Writer) error {
	savepointUnverified := false
	if savepoint := conf.CheckpointFrom.Get(overrides); savepoint != "" {
		readable, err := checkpoints.CheckSavepoint(ctx, nimbus, savepoint)
		if err != nil {
			return err
		}
		savepointUnverified = !readable
	}
	platforms, err := Platforms(ctx, nimbus)
	if err != nil {
		return err
	}
	packed, err := pack(platforms)
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := packed.Submit(ctx, nimbus, name, overrides, stderr); err != nil {
		return err
	}
	if savepointUnverified {
		return checkpoints.AwaitRestore(ctx, nimbus, name)
	}
	checkpoints.ReportIfResumed(ctx, nimbus, name, stderr)
	return nil
}

// Platforms returns the GOOS/GOARCH of the cluster's supervisors, or this host's if Nimbus knows none.
func Platforms(ctx context.Context, nimbus thrift.Caller) ([]string, error) {
	platforms, err := gale.GetPlatforms.Call(ctx, nimbus, thrift.Void{})
	if nimbusclient.IsUnknown(err) || err == nil && len(platforms) == 0 {
		return []string{LocalPlatform}, nil
	}
	return platforms, err
}

// checkSubmittable finds, before the upload, what Nimbus would refuse or could not run.
func (pt *PackedTopology) checkSubmittable(ctx context.Context, nimbus thrift.Caller, name string, cfg conf.Config) error {
	if obstacles := pt.Topology.StormObstacles(cfg); len(obstacles) > 0 {
		if nimbusclient.IsJava(ctx, nimbus) {
			return fmt.Errorf("this Nimbus is not gale's, and cannot run the topology, because %s", strings.Join(obstacles, ", and "))
		}
	}
	return model.ValidateName(name)
}

// Submit uploads the jar, and starts the topology under a name. overrides take precedence over the topology's own
// configuration. progress gets warnings and, if it is a terminal, a progress bar.
func (pt *PackedTopology) Submit(ctx context.Context, nimbus *nimbusclient.Client, name string, overrides conf.Config, progress io.Writer) error {
	if err := pt.checkSubmittable(ctx, nimbus, name, conf.Merge(pt.Conf, overrides)); err != nil {
		return err
	}
	runtime := conf.TopologyRuntime.Get(conf.Merge(pt.Conf, overrides))
	if runtime == "" && nimbusclient.IsJava(ctx, nimbus) {
		runtime = jvm.Storm
	}
	pt.WarnOfIneffectiveKeys(overrides, runtime, progress)
	cfg, err := json.Marshal(conf.Merge(pt.Conf, overrides))
	if err != nil {
		return err
	}
	location, wire, err := pt.Upload(ctx, nimbus, progress)
	if err != nil {
		return err
	}
	method, args := storm.SubmitTopology, storm.SubmitArgs{Name: name, UploadedJarLocation: location, JSONConf: string(cfg), Topology: wire}
	if pt.Inactive {
		method, args.Options = storm.SubmitTopologyWithOpts, &storm.SubmitOptions{InitialStatus: storm.InitiallyInactive}
	}
	_, err = method.Call(ctx, nimbus, args)
	return err
}

// WarnOfIneffectiveKeys prints a warning for each key that the workers of a runtime do not read. An empty runtime
// means native workers.
func (pt *PackedTopology) WarnOfIneffectiveKeys(overrides conf.Config, runtime string, out io.Writer) {
	console.Warn(out, model.MisplacedKeys(&pt.Topology, conf.Merge(pt.Conf, overrides), nil, runtime)...)
}

// Upload sends the jar, and returns its location and the topology in Storm's types.
func (pt *PackedTopology) Upload(ctx context.Context, nimbus *nimbusclient.Client, progress io.Writer) (location string, _ storm.StormTopology, _ error) {
	wire, err := stormwire.FromModel(&pt.Topology)
	if err != nil {
		return "", wire, err
	}
	location, err = pt.upload(ctx, nimbus, progress)
	if err != nil {
		err = fmt.Errorf("upload: %w", err)
	}
	return location, wire, err
}

func (pt *PackedTopology) upload(ctx context.Context, nimbus *nimbusclient.Client, progress io.Writer) (string, error) {
	f, err := os.Open(pt.Jar)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if screen, ok := progress.(*os.File); !ok || !term.IsTerminal(int(screen.Fd())) {
		return nimbus.Upload(ctx, f)
	}
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	bar := progressbar.NewOptions64(info.Size(),
		progressbar.OptionSetWriter(progress),
		progressbar.OptionSetDescription("Uploading"),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(50*time.Millisecond))
	defer fmt.Fprintln(progress)
	return nimbus.Upload(ctx, io.TeeReader(f, bar))
}
