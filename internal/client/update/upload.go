package update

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

	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/storm"
)

// newVersion is what the source of an update provides. For each field that is unset, the topology keeps what it has.
type newVersion struct {
	// jarLocation is where Nimbus has put the uploaded jar.
	jarLocation string
	topology    *storm.StormTopology
	conf        conf.Config
	credentials *storm.Credentials
}

// IsJavaJar reports whether a source is the jar of a Java topology, and not one from gale pack. A jar that has gale's
// label is still Java if a main class follows it, unless it holds only a Go program, which takes arguments itself.
func IsJavaJar(source pack.Source) bool {
	if !strings.EqualFold(filepath.Ext(source.Path), ".jar") {
		return false
	}
	_, err := jar.ReadLabel(source.Path)
	return err != nil || len(source.Args) > 0 && !submit.IsPackedProgram(source.Path)
}

// uploader builds and uploads the source of one update.
type uploader struct {
	Request
	nimbus  *nimbusclient.Client
	running storm.TopologySummary
}

func (u uploader) upload(ctx context.Context) (newVersion, error) {
	switch {
	case u.Source == nil:
		return newVersion{}, nil
	case !IsJavaJar(*u.Source):
		return u.uploadSource(ctx)
	case len(u.Source.Args) == 0:
		return u.uploadJarOnly(ctx)
	case u.Source.Args[0] == pack.FluxClass:
		// A Flux file that names Java code needs the real Flux, which is a main class like any other.
		if next, err := u.uploadFlux(ctx); !errors.Is(err, flux.ErrJava) {
			return next, err
		}
	}
	return u.uploadMainClass(ctx)
}

// uploadSource uploads what gale submit would.
func (u uploader) uploadSource(ctx context.Context) (newVersion, error) {
	platforms, err := submit.Platforms(ctx, u.nimbus)
	if err != nil {
		return newVersion{}, err
	}
	packed, err := u.Source.Pack(ctx, platforms)
	if err != nil {
		return newVersion{}, err
	}
	defer packed.Close()
	isProgram := packed.Topology.IsGo() || u.Source.TakesArgs() || slices.ContainsFunc(packed.Topology.Components, func(c model.Component) bool { return c.IsManaged() })
	if isProgram && len(u.Source.Args) == 0 && !u.ReplaceArgs {
		if err := u.requireSameArgs(ctx, packed.Jar); err != nil {
			return newVersion{}, err
		}
	}
	return u.uploadPacked(ctx, packed)
}

func (u uploader) uploadPacked(ctx context.Context, packed *submit.PackedTopology) (newVersion, error) {
	location, topology, err := packed.Upload(ctx, u.nimbus, u.Stderr)
	return newVersion{jarLocation: location, topology: &topology, conf: packed.Conf}, err
}

// uploadJarOnly replaces a Java topology's classes, and keeps its serialized components.
func (u uploader) uploadJarOnly(ctx context.Context) (newVersion, error) {
	file, err := os.Open(u.Source.Path)
	if err != nil {
		return newVersion{}, err
	}
	defer file.Close()
	location, err := u.nimbus.Upload(ctx, file)
	return newVersion{jarLocation: location}, err
}

// uploadFlux reads a Flux file of shell components, with no JVM.
func (u uploader) uploadFlux(ctx context.Context) (newVersion, error) {
	args, err := pack.ParseFluxArgs(u.Source.Args[1:])
	if err != nil {
		return newVersion{}, err
	}
	if args.Local || args.DryRun {
		return newVersion{}, errors.New("with --local or --dry-run, Flux submits nothing to update to")
	}
	classPath, err := u.Java.ResourcePath(u.Source.Path)
	if err != nil {
		return newVersion{}, err
	}
	packed, err := args.Read(u.Source.Path, classPath, u.Stderr)
	if err != nil {
		return newVersion{}, err
	}
	if err := requireSameTopology(u.running, packed.Name, args.Inactive); err != nil {
		return newVersion{}, err
	}
	return u.uploadPacked(ctx, packed)
}

// uploadMainClass runs the main class against a fake Nimbus, and uploads what it has submitted there.
func (u uploader) uploadMainClass(ctx context.Context) (newVersion, error) {
	submission, err := u.Java.Prepare(append([]string{u.Source.Path}, u.Source.Args...))
	if err != nil {
		return newVersion{}, err
	}
	runningConf, err := topologies.Conf(ctx, u.nimbus, u.running.ID)
	if err != nil {
		return newVersion{}, err
	}
	blobKeys := slices.Sorted(maps.Keys(conf.TopologyBlobstoreMap.Get(runningConf)))
	file, err := os.CreateTemp("", "gale-update")
	if err != nil {
		return newVersion{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	captured, err := submission.Capture(ctx, file, blobKeys)
	if err != nil {
		return newVersion{}, err
	}
	options := cmp.Or(captured.Options, &storm.SubmitOptions{})
	if err := requireSameTopology(u.running, captured.Name, options.InitialStatus == storm.InitiallyInactive); err != nil {
		return newVersion{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return newVersion{}, err
	}
	location, err := u.nimbus.Upload(ctx, file)
	return newVersion{jarLocation: location, topology: &captured.Topology, conf: captured.Conf, credentials: options.Creds}, err
}

// requireSameTopology refuses a submit that names another topology or asks for another status, since an update
// changes neither.
func requireSameTopology(running storm.TopologySummary, name string, inactive bool) error {
	switch {
	case name != running.Name:
		return fmt.Errorf("the main class submits %.200q, and not %q; check its arguments", name, running.Name)
	case inactive && running.Status == storm.Active.String():
		return fmt.Errorf("the main class submits %q as inactive, and an update keeps the status; run gale deactivate first", name)
	}
	return nil
}
