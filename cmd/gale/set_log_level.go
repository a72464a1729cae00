package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func setLogLevelVerb() *cli.Command {
	return &cli.Command{
		Name:      "set_log_level",
		Usage:     "change the log levels of a running topology",
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "l", Aliases: []string{"log-setting"}, Usage: "set `LOGGER=LEVEL[:SECONDS]`, where the logger is ROOT or a component"},
			&cli.StringSliceFlag{Name: "r", Aliases: []string{"remove-log-setting"}, Usage: "drop the level that was set for `LOGGER`"},
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			levels, err := logLevelsOf(c)
			if err != nil {
				return err
			}
			name := c.Args().First()
			return printOutcome(c, topologies.SetLogLevels(ctx, nimbus, name, levels), "Log config is sent for topology %s", name)
		}),
	}
}

var levelNames = []string{"ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}

// logLevelsOf parses the flags -l and -r.
func logLevelsOf(c *cli.Context) (map[string]storm.LogLevel, error) {
	levels := map[string]storm.LogLevel{}
	for _, setting := range c.StringSlice("l") {
		logger, rest, _ := strings.Cut(setting, "=")
		level, timeout, timed := strings.Cut(strings.ToUpper(rest), ":")
		secs, err := strconv.ParseUint(timeout, 10, 31)
		if logger == "" || !slices.Contains(levelNames, level) || timed && err != nil {
			return nil, fmt.Errorf("-l takes LOGGER=LEVEL[:SECONDS] with one of %s, not %q", strings.Join(levelNames, ", "), setting)
		}
		levels[logger] = storm.LogLevel{Action: storm.UpdateLevel, TargetLogLevel: level, ResetLogLevelTimeoutSecs: int32(secs)}
	}
	for _, logger := range c.StringSlice("r") {
		levels[logger] = storm.LogLevel{Action: storm.RemoveLevel}
	}
	if len(levels) == 0 {
		return nil, errors.New("give -l or -r, as in -l ROOT=DEBUG:30")
	}
	return levels, nil
}
