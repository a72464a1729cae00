package update

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/model/jar"
)

// requireSameArgs refuses a new jar that would change a program's arguments although the user has given none. The
// running arguments may be production's, and the new jar's those of the machine that has packed it.
func (u uploader) requireSameArgs(ctx context.Context, newJar string) error {
	next, err := programArgs(newJar)
	if err != nil {
		return err
	}
	running, err := u.runningArgs(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell which arguments the program runs with, so give its arguments or --replace-args: %w", err)
	}
	if !slices.Equal(running, next) {
		return fmt.Errorf("%s runs with the arguments %q, and this update would change them to %q; give the arguments after the source, or --replace-args if you mean that",
			u.Topology, running, next)
	}
	return nil
}

// runningArgs downloads the running jar, which is the only place that has the arguments, since they may hold secrets.
func (u uploader) runningArgs(ctx context.Context) ([]string, error) {
	file, err := os.CreateTemp("", "gale-update")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := u.nimbus.ReadBlob(ctx, stormwire.JarKey(u.running.ID), file); err != nil {
		return nil, err
	}
	return programArgs(file.Name())
}

func programArgs(jarPath string) ([]string, error) {
	manifest, err := jar.Inspect(jarPath)
	if manifest != nil {
		return manifest.Args, err
	}
	if label, err := jar.ReadLabel(jarPath); err == nil {
		return label.ScriptArgs, nil
	}
	return nil, err
}
