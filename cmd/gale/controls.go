package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/profiling"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/workerdebug"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() { register(setLogLevelVerb, uploadCredentialsVerb, debugVerb, profileVerb) }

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

func uploadCredentialsVerb() *cli.Command {
	return &cli.Command{
		Name:      "upload-credentials",
		Usage:     "give a running topology new credentials",
		ArgsUsage: "NAME [KEY VALUE]...",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "f", Aliases: []string{"file"}, Usage: "read them from a Java properties `FILE`"},
			&cli.StringFlag{Name: "u", Aliases: []string{"user"}, Usage: "fail unless `USER` owns the topology"},
			&cli.BoolFlag{Name: "e", Aliases: []string{"exception-when-empty"}, Usage: "fail if there are none"},
		},
		Before: wantArgs(1, -1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			name, pairs := c.Args().First(), c.Args().Tail()
			if len(pairs)%2 != 0 {
				return errors.New("the last key has no value; give pairs after the topology's name")
			}
			creds, err := stormclient.ReadProperties(c.String("f"))
			if err != nil {
				return err
			}
			for pair := range slices.Chunk(pairs, 2) {
				creds[pair[0]] = pair[1]
			}
			if len(creds) == 0 {
				_, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
				if err == nil && c.Bool("e") {
					err = errors.New("no credentials were given for " + name)
				}
				return printOutcome(c, err, "No credentials were uploaded for %s", name)
			}
			_, err = storm.UploadNewCredentials.Call(ctx, nimbus, storm.CredentialsArgs{Name: name, Creds: storm.Credentials{Creds: creds, TopoOwner: c.String("u")}})
			return printOutcome(c, err, "Uploaded new creds to topology: %s", name)
		}),
	}
}

func debugVerb() *cli.Command {
	return &cli.Command{
		Name:      "debug",
		Usage:     "sample a topology's tuples into each worker's " + artifacts.Events,
		ArgsUsage: "NAME",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "m", Aliases: []string{"component"}, Usage: "sample only what `COMPONENT` emits"},
			&cli.Float64Flag{Name: "p", Aliases: []string{"percent"}, Value: 10, Usage: "sample `PERCENT` of the tuples; 0 ends it"},
			&cli.BoolFlag{Name: "show", Usage: "change nothing, and only print what is sampled"},
			jsonFlag(),
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(setSampling),
	}
}

func setSampling(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	name, percent := c.Args().First(), c.Float64("p")
	switch {
	case !(percent >= 0 && percent <= 100):
		return fmt.Errorf("-p takes a number from 0 to 100, not %v", percent)
	case c.Bool("show") && (c.IsSet("p") || c.IsSet("m")):
		return errors.New("--show changes nothing; leave out -p and -m, or leave out --show")
	case !c.Bool("show"):
		_, err := storm.Debug.Call(ctx, nimbus, storm.DebugArgs{Name: name, Component: c.String("m"), Enable: percent > 0, SamplingPercentage: percent})
		if err != nil {
			return err
		}
	}
	info, err := topologies.Info(ctx, nimbus, name)
	if err != nil {
		return err
	}
	sampling, text := workerdebug.Sampling(info), ""
	for _, component := range slices.Sorted(maps.Keys(sampling)) {
		text += fmt.Sprintf("Sampling %v%% of %s in topology: %s\n", sampling[component], console.Printable(component), name)
	}
	if len(info.Executors) == 0 {
		text = "No worker runs that could sample topology: " + name + "\n"
	}
	return output(c, sampling, cmp.Or(text, "Sampling nothing in topology: "+name+"\n"))
}

var profileKinds = map[string]storm.ProfileAction{"cpu": storm.StopProfile, "heap": storm.DumpHeap, "stacks": storm.DumpStacks}

func profileVerb() *cli.Command {
	return &cli.Command{
		Name:      "profile",
		Usage:     "have a topology's workers write a profile beside their logs",
		ArgsUsage: "NAME cpu|heap|stacks",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "worker", Usage: "ask only the one at `HOST:PORT`"},
			&cli.IntFlag{Name: "seconds", Value: 30, Usage: "record the CPU for `SECONDS`"},
		},
		Before: wantArgs(2, 2),
		Action: withNimbus(profile),
	}
}

func profile(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	if _, err := intFlag(c, "seconds", 1); err != nil {
		return err
	}
	action, known := profileKinds[c.Args().Get(1)]
	switch {
	case !known:
		return fmt.Errorf("there is no profile %q; choose cpu, heap or stacks", c.Args().Get(1))
	case action != storm.StopProfile && c.IsSet("seconds"):
		return errors.New("--seconds has no effect on a dump; it is for cpu")
	}
	request := profiling.Request{Topology: c.Args().First(), Action: action, Duration: secondsFlag(c, "seconds")}
	if c.IsSet("worker") {
		request.Worker = new(c.String("worker"))
	}
	return profiling.Run(ctx, nimbus, request, func(r profiling.Result) error {
		if r.File == "" {
			return printOutcome(c, nil, "%s will write it to %s", r.Host, r.Dir)
		}
		return printOutcome(c, nil, "%s has written %s%s", r.Host, r.Dir, r.File)
	})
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
