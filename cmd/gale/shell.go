package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/model/jar"
)

func init() { register(shellVerb) }

func shellVerb() *cli.Command {
	return &cli.Command{
		Name:      "shell",
		Usage:     "upload a folder of resources, and run a command with Nimbus's host, its port and the jar's location",
		ArgsUsage: "FOLDER COMMAND [arguments]",
		Before:    wantArgs(2, -1),
		Action: withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
			args := c.Args().Slice()
			leader, err := nimbus.Leader(ctx)
			if err != nil {
				return err
			}
			location, err := uploadResources(ctx, nimbus, args[0])
			if err != nil {
				return err
			}
			cmd := exec.CommandContext(ctx, args[1], append(args[2:], leader.Host, fmt.Sprint(leader.Port), location)...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = c.App.Reader, c.App.Writer, c.App.ErrWriter
			cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%s: %w", args[1], err)
			}
			return nil
		}),
	}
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
