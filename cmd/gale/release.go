package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/storm"
)

// A release is what the source of an update has given. The topology keeps whatever is unset.
type release struct {
	// location is that of the uploaded jar.
	location    string
	topology    *storm.StormTopology
	conf        conf.Config
	credentials *storm.Credentials
}

// uploadRelease takes the arguments of gale update that follow the name.
func uploadRelease(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, running storm.TopologySummary) (r release, err error) {
	args := c.Args().Tail()
	if len(args) == 0 {
		return r, nil
	}
	_, unlabelled := jar.ReadLabel(args[0])
	if isJava := unlabelled != nil || len(args) > 1 && !submit.IsPackedProgram(args[0]); !isJava || !strings.EqualFold(filepath.Ext(args[0]), ".jar") {
		platforms, err := submit.Platforms(ctx, nimbus)
		if err != nil {
			return r, err
		}
		source := sourceOf(c, args[1:])
		source.Path = args[0]
		packed, err := source.Pack(ctx, platforms)
		if err != nil {
			return r, err
		}
		defer packed.Close()
		return uploadBundle(ctx, c, nimbus, packed)
	}
	if err := refuseFlags(c, "on a Java jar", sourceFlagNames...); err != nil {
		return r, err
	}
	if len(args) > 1 {
		return uploadMainClass(ctx, c, nimbus, running, args)
	}
	file, err := os.Open(args[0])
	if err != nil {
		return r, err
	}
	defer file.Close()
	r.location, err = nimbus.Upload(ctx, file)
	return r, err
}

func uploadBundle(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, packed *submit.PackedTopology) (release, error) {
	location, topology, err := packed.Upload(ctx, nimbus, c.App.ErrWriter)
	return release{location: location, topology: &topology, conf: packed.Conf}, err
}

// uploadMainClass takes what gale jar would submit with these arguments.
func uploadMainClass(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, running storm.TopologySummary, args []string) (r release, _ error) {
	if args[1] == pack.FluxClass {
		r, err := uploadFlux(ctx, c, nimbus, running, args)
		if !errors.Is(err, flux.ErrJava) {
			return r, err
		}
	}
	cfg, err := clientConf(c)
	if err != nil {
		return r, err
	}
	install, found := runtimes.ClientInstall(cfg)
	if !found {
		return r, errNoJavaClient(args[1])
	}
	blobs, err := blobsOf(ctx, nimbus, running.ID)
	if err != nil {
		return r, err
	}
	file, err := os.CreateTemp("", "gale-update")
	if err != nil {
		return r, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	submission, err := submissionOf(c, install, cfg, args)
	if err != nil {
		return r, err
	}
	built, err := submission.Capture(ctx, file, blobs)
	if err != nil {
		return r, err
	}
	options := cmp.Or(built.Options, &storm.SubmitOptions{})
	if err := requireSameTopology(running, built.Name, options.InitialStatus == storm.InitiallyInactive); err != nil {
		return r, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return r, err
	}
	location, err := nimbus.Upload(ctx, file)
	return release{location, &built.Topology, built.Conf, options.Creds}, err
}

func blobsOf(ctx context.Context, nimbus *nimbusclient.Client, id string) ([]string, error) {
	text, err := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: id})
	if err != nil {
		return nil, err
	}
	cfg, err := stormwire.ParseConf(text)
	return slices.Sorted(maps.Keys(conf.TopologyBlobstoreMap.Get(cfg))), err
}

func uploadFlux(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, running storm.TopologySummary, args []string) (r release, _ error) {
	call, err := pack.ParseFluxArgs(args[2:])
	if err != nil {
		return r, err
	}
	if call.Local || call.DryRun {
		return r, errors.New("with --local or --dry-run, Flux submits nothing to update to")
	}
	packed, err := call.Read(args[0], c.App.ErrWriter)
	if err == nil {
		err = requireSameTopology(running, packed.Name, call.Inactive)
	}
	if err != nil {
		return r, err
	}
	return uploadBundle(ctx, c, nimbus, packed)
}

// requireSameTopology refuses a submit that asks for what an update does not change.
func requireSameTopology(running storm.TopologySummary, name string, inactive bool) error {
	switch {
	case name != running.Name:
		return fmt.Errorf("the main class submits %.200q, and not %q; check its arguments", name, running.Name)
	case inactive && running.Status == storm.Active.String():
		return fmt.Errorf("the main class submits %q as inactive, and an update keeps the status; run gale deactivate first", name)
	}
	return nil
}
