package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() { register(updateVerb) }

func updateVerb() *cli.Command {
	return &cli.Command{
		Name:      "update",
		Usage:     "replace a topology's workers with new code or configuration, a few at a time",
		ArgsUsage: "NAME [SOURCE [program arguments] | JAR [CLASS [its arguments]]]",
		Description: sourceHelp + " A Java jar keeps the topology's components, unless its main class is named, which then builds them. " +
			"With neither a source nor a change, it follows the last update.",
		Flags: sourceFlags(
			&cli.StringSliceFlag{Name: "set", Usage: "change the topology's `key=value`", KeepSpace: true},
			&cli.IntFlag{Name: "step", Usage: "replace `COUNT` workers at a time", DefaultText: "1, or all that run exactly once"},
			&cli.IntFlag{Name: "settle", Usage: "go on once they have run for `SECONDS` without a failure", DefaultText: "10"},
			&cli.IntFlag{Name: "canary", Usage: "pause after `COUNT` workers", DefaultText: "never"},
			&cli.BoolFlag{Name: "resume", Usage: "go on after a pause or a failure"},
			&cli.BoolFlag{Name: "rollback", Usage: "return to what ran before the last update"}),
		Before: wantArgs(1, -1),
		Action: withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
			if err := steerUpdate(ctx, c, nimbus); err != nil {
				return err
			}
			return followUpdate(ctx, c, nimbus)
		}),
	}
}

func steerUpdate(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	step, stepErr := count(c, "step", 1)
	settle, settleErr := count(c, "settle", 0)
	canary, canaryErr := count(c, "canary", 1)
	changes, err := conf.ParseOptions(c.StringSlice("set"))
	if err := errors.Join(stepErr, settleErr, canaryErr, err); err != nil {
		return err
	}
	args := gale.UpdateArgs{Name: c.Args().First(), Pace: gale.Pace{SettleSecs: settle}}
	if step != nil {
		args.Pace.Step = *step
	}
	if canary != nil {
		args.First.Count = *canary
	}
	begins, resumes, reverts := c.NArg() > 1 || len(changes) > 0, c.Bool("resume"), c.Bool("rollback")
	if err := refuseIdleFlags(c, begins); err != nil {
		return err
	}
	switch {
	case begins && (resumes || reverts) || resumes && reverts:
		return errors.New("give only one of a change, --resume and --rollback")
	case resumes:
		_, err = gale.ResumeUpdate.Call(ctx, nimbus, gale.ResumeArgs{Name: args.Name, Next: args.First})
	case reverts:
		_, err = gale.RollBack.Call(ctx, nimbus, storm.NameArgs{Name: args.Name})
	case begins:
		err = beginUpdate(ctx, c, nimbus, args, changes)
	}
	return err
}

// refuseIdleFlags fails for a flag that this kind of step would drop.
func refuseIdleFlags(c *cli.Context, begins bool) error {
	if c.NArg() < 2 {
		if err := refuseFlags(c, "without a source", sourceFlagNames...); err != nil {
			return err
		}
	}
	if begins {
		return nil
	}
	for _, option := range c.StringSlice(optionFlag) {
		if key, _, _ := strings.Cut(option, "="); conf.IsForTopologies(key) {
			return fmt.Errorf("-%s begins no update: change %s with --set", optionFlag, key)
		}
	}
	idle := []string{"step", "settle"}
	if !c.Bool("resume") {
		idle = append(idle, "canary")
	}
	return refuseFlags(c, "unless a source or --set begins an update", idle...)
}

func beginUpdate(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, args gale.UpdateArgs, changes conf.Config) error {
	// A wrong name is told before a build.
	running, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: args.Name})
	if err != nil {
		return err
	}
	overrides, err := overridesOf(c)
	if err != nil {
		return err
	}
	changes = conf.Merge(overrides, changes)
	const keepsWorkers = "an update keeps the number of workers; change it with gale rebalance -n"
	if workers, set := conf.TopologyWorkers.Lookup(changes); set && workers != int(running.NumWorkers) {
		return errors.New(keepsWorkers)
	}
	next, err := uploadRelease(ctx, c, nimbus, running)
	if err != nil {
		return err
	}
	cfg := conf.Merge(next.conf, changes)
	// The topology may have been rebalanced since its source was written.
	if workers, set := conf.TopologyWorkers.Lookup(cfg); set && workers != int(running.NumWorkers) {
		fmt.Fprintf(c.App.ErrWriter, "gale: warning: the source asks for %d workers, but %s\n", workers, keepsWorkers)
	}
	warnOfChanges(ctx, c, nimbus, args.Name, cfg)
	text, err := cfg.MarshalJSON()
	if err != nil {
		return err
	}
	args.Location, args.Topology, args.JSONConf = next.location, next.topology, string(text)
	if _, err = gale.BeginUpdate.Call(ctx, nimbus, args); err == nil && next.credentials != nil {
		_, err = storm.UploadNewCredentials.Call(ctx, nimbus, storm.CredentialsArgs{Name: args.Name, Creds: *next.credentials})
	}
	return err
}

const (
	updatePoll = 200 * time.Millisecond
	// updatePatience lets another Nimbus take over.
	updatePatience = time.Minute
)

// awaited says what each step waits for, since a Java worker's takes long.
func awaited(native bool) string {
	const all = "Each step waits until its new workers report that they have run for the settle time"
	if native {
		return all
	}
	return all + ". A Java worker reports about once a minute (executor.metrics.frequency.secs), so its step takes about 90 s"
}

// followUpdate prints each step until the update no longer rolls. Nimbus goes on without it.
func followUpdate(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	name, last, answered := c.Args().First(), "", time.Time{}
	for {
		s, err := gale.GetUpdate.Call(ctx, nimbus, storm.NameArgs{Name: name})
		refused := errors.As(err, new(*storm.NotAliveException)) || errors.As(err, new(*storm.InvalidTopologyException))
		if err == nil {
			answered = time.Now()
		} else if refused || time.Since(answered) > updatePatience {
			return err
		}
		switch s.Phase {
		case gale.UpdateDone:
			return done(c, nil, map[bool]string{false: "Updated", true: "Rolled back"}[s.Back], name)
		case gale.UpdatePaused:
			return say(c, nil, "Paused with %d of %d workers replaced; go on with --resume, or undo with --rollback", s.Replaced, s.Workers)
		case gale.UpdateHalted:
			return fmt.Errorf("the update is halted, since %s; see gale get-errors %s, and undo it with gale update %[2]s --rollback", s.Reason, name)
		case gale.UpdateRolling:
			if last == "" {
				fmt.Fprintln(c.App.ErrWriter, awaited(runsNatively(ctx, nimbus, name)))
			}
			if line := fmt.Sprintf("Replaced %d of %d workers\n", s.Replaced, s.Workers); line != last {
				fmt.Fprint(c.App.ErrWriter, line)
				last = line
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the update goes on; follow it with gale update %s", name)
		case <-time.After(updatePoll):
		}
	}
}
