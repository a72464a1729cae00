// Package stockworker implements [jvm.Launcher] for the stock workers of Storm 1 and 2 and of JStorm 2.
//
// A stock worker reads its topology from storm.local.dir, and writes its heartbeats there. The launchers keep that
// directory exactly as the Java supervisor would, so that either supervisor can take over the other's running workers.
// Start reading at [NewLauncher], and then at [Storm.Localize] and [Storm.Command].
package stockworker

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// NewLauncher returns the launcher for the family of stock workers that the cluster runs.
// The directories that cfg names must be absolute.
func NewLauncher(cfg conf.Config) jvm.Launcher {
	if conf.IsJStorm(cfg) {
		return NewJStorm(cfg)
	}
	return NewStorm(cfg)
}
