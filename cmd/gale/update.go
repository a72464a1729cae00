package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/update"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func updateVerb() *cli.Command {
	return &cli.Command{
		Name:      "update",
		Usage:     "replace a topology's workers with new code or configuration, a few at a time",
		ArgsUsage: "NAME [SOURCE [program arguments] | JAR [CLASS [its arguments]]]",
		Description: sourceHelp + " A Java jar keeps the topology's components, unless its main class is named, which then builds them. " +
			"With neither a source nor a change, it follows the last update.",
		Flags: sourceFlags(
			&cli.StringSliceFlag{Name: "set", Usage: "change the topology's `key=value`", KeepSpace: true},
			&cli.IntFlag{Name: "step", Usage: "replace `COUNT` workers at a time", DefaultText: "1, or all if the topology takes checkpoints"},
			&cli.IntFlag{Name: "settle", Usage: "go on once they have run for `SECONDS` without a failure", DefaultText: "10"},
			&cli.IntFlag{Name: "canary", Usage: "pause after `COUNT` workers", DefaultText: "never"},
			&cli.BoolFlag{Name: "replace-args", Usage: "let a Go source that is given no arguments drop or change the running program's"},
			&cli.BoolFlag{Name: "resume", Usage: "go on after a pause or a failure"},
			&cli.BoolFlag{Name: "rollback", Usage: "return to what ran before the last update"}),
		Before: wantArgs(1, -1),
		Action: withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
			if err := changeUpdate(ctx, c, nimbus); err != nil {
				return err
			}
			return followUpdate(ctx, c, nimbus)
		}),
	}
}

// changeUpdate begins, resumes or rolls back an update. It does nothing if the command line asks for none of these.
func changeUpdate(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	request, err := updateRequestOf(c)
	if err != nil {
		return err
	}
	begins := request.Source != nil || len(request.Changes) > 0
	if err := refuseUnusedUpdateFlags(c, begins); err != nil {
		return err
	}
	resumes, rollsBack := c.Bool("resume"), c.Bool("rollback")
	switch {
	case begins && (resumes || rollsBack) || resumes && rollsBack:
		return errors.New("give only one of a change, --resume and --rollback")
	case resumes:
		_, err = gale.ResumeUpdate.Call(ctx, nimbus, gale.ResumeArgs{Name: request.Topology, Next: request.Canary})
	case rollsBack:
		_, err = gale.RollBack.Call(ctx, nimbus, storm.NameArgs{Name: request.Topology})
	case begins:
		err = beginUpdate(ctx, c, nimbus, request)
	}
	return err
}

func updateRequestOf(c *cli.Context) (update.Request, error) {
	step, stepErr := intFlag(c, "step", 1)
	settle, settleErr := intFlag(c, "settle", 0)
	canary, canaryErr := intFlag(c, "canary", 1)
	changes, changesErr := conf.ParseOptions(c.StringSlice("set"))
	request := update.Request{
		Topology: c.Args().First(), Changes: changes, Pace: gale.Pace{SettleSecs: settle},
		ReplaceArgs: c.Bool("replace-args"), Java: javaLauncher(c), Stderr: c.App.ErrWriter,
	}
	if step != nil {
		request.Pace.Step = *step
	}
	if canary != nil {
		request.Canary.Count = *canary
	}
	if args := c.Args().Tail(); len(args) > 0 {
		request.Source = new(sourceOf(c, args[1:]))
		request.Source.Path, request.Source.Name = args[0], request.Topology
	}
	return request, errors.Join(stepErr, settleErr, canaryErr, changesErr)
}

func beginUpdate(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client, request update.Request) error {
	if request.Source != nil && update.IsJavaJar(*request.Source) {
		if err := refuseFlags(c, "on a Java jar", sourceFlagNames...); err != nil {
			return err
		}
	}
	overrides, err := overridesOf(c)
	if err != nil {
		return err
	}
	request.Changes = conf.Merge(overrides, request.Changes)
	return update.Begin(ctx, nimbus, request)
}

// refuseUnusedUpdateFlags fails for a flag that this use of gale update would silently ignore.
func refuseUnusedUpdateFlags(c *cli.Context, begins bool) error {
	if c.NArg() < 2 {
		if err := refuseFlags(c, "without a source", append([]string{"replace-args"}, sourceFlagNames...)...); err != nil {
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
	unused := []string{"step", "settle"}
	if !c.Bool("resume") {
		unused = append(unused, "canary")
	}
	return refuseFlags(c, "unless a source or --set begins an update", unused...)
}

func followUpdate(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	name := c.Args().First()
	status, err := update.Follow(ctx, nimbus, name, c.App.ErrWriter)
	switch {
	case status.Phase == gale.UpdatePaused:
		return printOutcome(c, err, "Paused with %d of %d workers replaced; go on with --resume, or undo with --rollback", status.Replaced, status.Workers)
	case status.Back:
		return printTopologyOutcome(c, err, "Rolled back", name)
	}
	return printTopologyOutcome(c, err, "Updated", name)
}
