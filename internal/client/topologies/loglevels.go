package topologies

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// SetLogLevels sets or removes the levels of a topology's loggers.
func SetLogLevels(ctx context.Context, nimbus thrift.Caller, name string, levels map[string]storm.LogLevel) error {
	summary, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
	if err != nil {
		return err
	}
	if err := checkLoggers(ctx, nimbus, name, levels); err != nil {
		return err
	}
	// Despite its name, Storm's field takes the topology's id.
	args := storm.LogConfigArgs{Name: summary.ID, Config: storm.LogConfig{NamedLoggerLevel: levels}}
	_, err = storm.SetLogConfig.Call(ctx, nimbus, args)
	return err
}

// checkLoggers refuses a level for a logger that a native topology lacks. Its loggers are ROOT and its components. In a
// JVM any name may be a logger, so nothing is refused there.
func checkLoggers(ctx context.Context, nimbus thrift.Caller, name string, levels map[string]storm.LogLevel) error {
	if Runtime(ctx, nimbus, name).Runtime != cluster.NativeRuntime {
		return nil
	}
	info, err := Info(ctx, nimbus, name)
	if err != nil {
		return err
	}
	known := append([]string{"ROOT"}, ComponentIDs(info)...)
	for _, logger := range slices.Sorted(maps.Keys(levels)) {
		if levels[logger].Action == storm.UpdateLevel && !slices.Contains(known, logger) {
			return fmt.Errorf("%s is native, and has no logger %.200q; it has %q", name, logger, known)
		}
	}
	return nil
}
