package stormclient

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/model/jar"
)

// Shell is a run of storm shell, with which a program in any language submits its own topology over Thrift.
type Shell struct {
	// Resources is the directory that is packed into a jar and uploaded.
	Resources string
	// Command is run with three more arguments: the leading Nimbus's host, its port and the jar's location.
	Command        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run uploads the resources, and runs the command until it exits or ctx ends.
func (s Shell) Run(ctx context.Context, nimbus *nimbusclient.Client) error {
	leader, err := nimbus.Leader(ctx)
	if err != nil {
		return err
	}
	location, err := uploadResources(ctx, nimbus, s.Resources)
	if err != nil {
		return err
	}
	args := slices.Concat(s.Command[1:], []string{leader.Host, fmt.Sprint(leader.Port), location})
	cmd := exec.CommandContext(ctx, s.Command[0], args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Stdin, s.Stdout, s.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", s.Command[0], err)
	}
	return nil
}

func uploadResources(ctx context.Context, nimbus *nimbusclient.Client, dir string) (string, error) {
	// Storm packs the paths as they are given, and workers unpack only resources/.
	if filepath.Clean(dir) == "." {
		dir = "resources"
	}
	if _, err := os.ReadDir(dir); err != nil {
		return "", err
	}
	packed, w := io.Pipe()
	defer packed.Close()
	go func() { w.CloseWithError(jar.Pack(w, jar.Contents{Resources: os.DirFS(dir)})) }()
	return nimbus.Upload(ctx, packed)
}
