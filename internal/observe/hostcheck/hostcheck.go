// Package hostcheck runs an operator's health check scripts for a host, as Storm's HealthChecker does.
package hostcheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/conf"
)

const maxOutput = 4 << 10

// Check runs each executable in storm.health.check.dir, and returns an error if any of them finds the host unhealthy.
func Check(ctx context.Context, cfg conf.Config) error {
	var entries []fs.DirEntry
	dir, err := filepath.Abs(conf.HealthCheckDir.Get(cfg))
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	// A missing directory means no checks. The working directory may be gone too, if an upgrade has removed the old
	// release.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		program := filepath.Join(dir, entry.Name())
		if _, notExecutable := exec.LookPath(program); notExecutable == nil {
			err = errors.Join(err, run(ctx, cfg, program))
		}
	}
	return err
}

func run(ctx context.Context, cfg conf.Config, program string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(conf.HealthCheckTimeoutMS.Get(cfg))*time.Millisecond)
	defer cancel()
	var output limitedBuffer
	cmd := exec.CommandContext(ctx, program)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err := cmd.Run(); {
	case err != nil && ctx.Err() != nil:
		if !conf.HealthCheckFailOnTimeouts.Get(cfg) {
			return nil
		}
		return fmt.Errorf("the health check %s took longer than %s", program, conf.HealthCheckTimeoutMS.Name)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return fmt.Errorf("the health check %s failed (%w): %s", program, err, strings.TrimSpace(string(output)))
	// This is how a check fails under Storm 1.x.
	case strings.Contains("\n"+string(output), "\nERROR"):
		return fmt.Errorf("the health check %s failed: %s", program, strings.TrimSpace(string(output)))
	}
	return nil
}

// limitedBuffer keeps the first maxOutput bytes that are written to it.
type limitedBuffer []byte

func (h *limitedBuffer) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
