package logfile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
)

// OpenDaemon opens NAME.log in storm.log.dir. As with Storm's script, a variable may give the supervisor's another name.
func OpenDaemon(cfg conf.Config, name string) (*os.File, error) {
	file := name + ".log"
	if name == "supervisor" {
		file = cmp.Or(os.Getenv("STORM_SUPERVISOR_LOG_FILE"), file)
	}
	f, err := Open(filepath.Join(conf.StormLogDir.Get(cfg), file))
	if err != nil {
		return nil, fmt.Errorf("%w; check %s", err, conf.StormLogDir.Name)
	}
	return f, nil
}

// RunRotation calls [Policy.RotateIfDue] every second until ctx ends. If then is not nil, it runs after each call that
// succeeds.
func (p Policy) RunRotation(ctx context.Context, f *os.File, then func() error) {
	for due, failing := true, false; due; due = backoff.Sleep(ctx, time.Second) {
		err := p.RotateIfDue(f, f.Name())
		if err == nil && then != nil {
			err = then()
		}
		if err != nil && !failing {
			slog.Warn("cannot rotate the log", "file", f.Name(), "error", err)
		}
		failing = err != nil
	}
}
