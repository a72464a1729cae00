package submit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/jar"
	"github.com/gale/gale/internal/nimbusclient"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

// Platforms returns those of the cluster's supervisors, or the local one while it has none.
func Platforms(ctx context.Context, nimbus thrift.Caller) ([]string, error) {
	platforms, err := gale.GetPlatforms.Call(ctx, nimbus, thrift.Void{})
	if failure, ok := errors.AsType[*thrift.ApplicationError](err); ok && failure.Kind == thrift.UnknownMethod {
		return nil, errors.New("this Nimbus is not gale's, and cannot run a Go topology")
	}
	if err == nil && len(platforms) == 0 {
		platforms = []string{LocalPlatform}
	}
	return platforms, err
}

// Submit uploads the bundle and starts it under a name. overrides beat the
// program's own configuration. If progress is a terminal, it shows a bar.
func (b *Bundle) Submit(ctx context.Context, nimbus *nimbusclient.Client, name string, overrides conf.Config, progress io.Writer) error {
	topology := b.Topology
	topology.Components = slices.Clone(topology.Components)
	for i, c := range topology.Components {
		if c.Shell == nil {
			topology.Components[i].Shell = &jar.Launcher
		}
	}
	wire, err := stormwire.FromPlan(&topology)
	if err != nil {
		return err
	}
	cfg, err := json.Marshal(conf.Merge(b.Conf, overrides))
	if err != nil {
		return err
	}
	location, err := b.upload(ctx, nimbus, progress)
	if err != nil {
		return fmt.Errorf("upload: %w", err)
	}
	_, err = storm.SubmitTopology.Call(ctx, nimbus, storm.SubmitArgs{Name: name, UploadedJarLocation: location, JSONConf: string(cfg), Topology: wire})
	return err
}

func (b *Bundle) upload(ctx context.Context, nimbus *nimbusclient.Client, progress io.Writer) (string, error) {
	f, err := os.Open(b.Jar)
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
