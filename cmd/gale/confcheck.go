package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/drpc"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/nimbus"
	"github.com/gale/gale/supervisor"
	"github.com/gale/gale/ui"
)

func init() { register(confVerb) }

// startChecks are the daemons' own, in the order in which they are shown.
var startChecks = []struct {
	daemon string
	check  func(conf.Config) error
}{{"nimbus", nimbus.Check}, {"supervisor", supervisor.Check}, {"ui", ui.Check}, {"logviewer", logview.Check}, {"drpc", drpc.Check}}

func confVerb() *cli.Command {
	return &cli.Command{
		Name:  "conf",
		Usage: "examine the configuration",
		Subcommands: []*cli.Command{{
			Name:      "check",
			Usage:     "say who honours each key; fail if one is misspelt or refused, or a daemon would not start",
			ArgsUsage: "[FILE]",
			Flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "daemon", Usage: "run the start-up checks of `NAME`", DefaultText: "all"},
				jsonFlag(),
			},
			Before: wantArgs(0, 1),
			Action: checkConf,
		}},
	}
}

func checkConf(c *cli.Context) error {
	s := sources(c)
	if c.Args().Present() {
		if c.IsSet(configFlag) {
			return fmt.Errorf("name one file, with or without --%s", configFlag)
		}
		s.File = c.Args().First()
	}
	findings, err := conf.ClassifyKeys(s)
	if err != nil {
		return err
	}
	counts := map[conf.KeyStatus]int{}
	for _, f := range findings {
		counts[f.Status]++
	}
	var faults []string
	if counts[conf.Misspelt]+counts[conf.Refused] > 0 {
		faults = append(faults, fmt.Sprintf("of %d keys, %d misspelt and %d refused", len(findings), counts[conf.Misspelt], counts[conf.Refused]))
	}
	text := findingsText(findings)
	// A refused key is what every daemon would stop at.
	if counts[conf.Refused] == 0 {
		cfg, err := conf.Load(s)
		if err != nil {
			return err
		}
		daemons := c.StringSlice("daemon")
		refusals, err := checkDaemons(cfg, daemons)
		if err != nil {
			return err
		}
		var stopped []string
		for _, f := range refusals {
			findings, stopped = append(findings, f), append(stopped, f.Where)
			text += fmt.Sprintf("%s would not start: %s\n", f.Where, f.Note)
		}
		if len(stopped) > 0 {
			faults = append(faults, strings.Join(stopped, ", ")+" would not start; if this host does not run them, name its daemons with --daemon")
		}
		if unusable := runtimes.CheckHomes(cfg); len(unusable) > 0 && (len(daemons) == 0 || slices.Contains(daemons, "supervisor")) {
			for _, sentence := range unusable {
				findings = append(findings, conf.KeyReport{Where: "supervisor", Status: conf.NoEffect, Note: sentence})
				text += "supervisor would go on without " + sentence + "\n"
			}
			faults = append(faults, "a runtime that is named cannot be used")
		}
	}
	if err := output(c, append([]conf.KeyReport{}, findings...), text); err != nil || len(faults) == 0 {
		return err
	}
	return errors.New(strings.Join(faults, "; "))
}

// checkDaemons returns a finding for each of the named daemons, or else of all, that would not start.
func checkDaemons(cfg conf.Config, names []string) (refusals []conf.KeyReport, _ error) {
	var known, earlier []string
	for _, d := range startChecks {
		known = append(known, d.daemon)
		if len(names) > 0 && !slices.Contains(names, d.daemon) {
			continue
		}
		err := cmp.Or(d.check(cfg), conf.CheckPorts(cfg, d.daemon, earlier), checkLocalDir(cfg, d.daemon))
		earlier = append(earlier, d.daemon)
		if err != nil {
			refusals = append(refusals, conf.KeyReport{Where: d.daemon, Status: conf.Refused, Note: conf.MaskedText(err.Error())})
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--daemon takes one of %s, not %.100q", strings.Join(known, ", "), name)
		}
	}
	return refusals, nil
}

// checkLocalDir fails if a file lies where a daemon makes its folder.
func checkLocalDir(cfg conf.Config, daemon string) error {
	if daemon != "nimbus" && daemon != "supervisor" {
		return nil
	}
	dir := conf.StormLocalDir.Get(cfg)
	if _, err := os.Stat(dir + "/"); errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("%s: %s is a file, or lies in one; name a folder", conf.StormLocalDir.Name, dir)
	}
	return nil
}

func findingsText(findings []conf.KeyReport) string {
	if len(findings) == 0 {
		return "No key is set. Name a file, or set STORM_CONF_DIR.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		verdict := string(f.Status)
		if f.ReadBy != 0 {
			verdict += " by " + f.ReadBy.String()
		}
		fmt.Fprintln(table, strings.TrimSuffix(fmt.Sprintf("%s\t%s\t%s: %s", f.Where, f.Key, verdict, f.Note), ": "))
	}
	_ = table.Flush() // a builder does not fail
	return text.String()
}
