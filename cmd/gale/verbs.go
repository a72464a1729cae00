package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// verbs returns all verbs, in the order of the help, which is alphabetical. It builds them anew for each run, because a
// command keeps the values of its flags.
func verbs() []*cli.Command {
	return []*cli.Command{
		activateVerb(),
		adminVerb(),
		blobstoreVerb(),
		classPathVerb(),
		completionVerb(),
		confVerb(),
		deactivateVerb(),
		deadLettersVerb(),
		debugVerb(),
		devVerb(),
		doctorVerb(),
		drainVerb(),
		drpcVerb(),
		drpcClientVerb(),
		getErrorsVerb(),
		healthVerb(),
		heartbeatsVerb(),
		hostsVerb(),
		jarVerb(),
		killVerb(),
		killWorkersVerb(),
		listVerb(),
		localVerb(),
		localConfValueVerb(),
		logsVerb(),
		logviewerVerb(),
		migrateVerb(),
		monitorVerb(),
		newVerb(),
		nimbusVerb(),
		nodeHealthCheckVerb(),
		packVerb(),
		planVerb(),
		profileVerb(),
		rebalanceVerb(),
		remoteConfValueVerb(),
		replayVerb(),
		runtimeVerb(),
		savepointVerb(),
		scaleVerb(),
		serverClassPathVerb(),
		setLogLevelVerb(),
		shellVerb(),
		stateVerb(),
		submitVerb(),
		supervisorVerb(),
		topVerb(),
		uiVerb(),
		updateVerb(),
		uploadCredentialsVerb(),
		versionVerb(),

		// The help leaves out the rest: the verb that the completion scripts call, and Storm's verbs that gale lacks.
		candidatesVerb(),
		unsupportedVerb("dev-zookeeper", "use gale dev, which runs a whole cluster without ZooKeeper"),
		unsupportedVerb("pacemaker", "native workers need none; while stock workers send their heartbeats to Pacemaker, run it with Storm's own bin/storm"),
		unsupportedVerb("repl", "there is no Clojure in gale; use gale list, gale admin, or any Thrift client of Nimbus"),
		unsupportedVerb("sql", "gale compiles no SQL; write the query as a topology, and use gale submit"),
	}
}

// unsupportedVerb returns a verb of Storm's that gale lacks. Whatever flags a script gives it, it fails and says what
// to do instead.
func unsupportedVerb(name, instead string) *cli.Command {
	return &cli.Command{
		Name:            name,
		Usage:           instead,
		Hidden:          true,
		SkipFlagParsing: true,
		Action:          func(*cli.Context) error { return fmt.Errorf("%s is not part of gale: %s", name, instead) },
	}
}

// jsonVerb returns a verb whose only flag is --json.
func jsonVerb(name, args, usage string, minArgs, maxArgs int, action cli.ActionFunc) *cli.Command {
	return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: []cli.Flag{jsonFlag()}, Before: wantArgs(minArgs, maxArgs), Action: action}
}

// withCommonFlags adds -c and --config to a verb and to all verbs below it.
func withCommonFlags(verb *cli.Command) *cli.Command {
	verb.HideHelpCommand = len(verb.Subcommands) == 0 // a topology may be called "help"
	verb.OnUsageError = usageError
	verb.Flags = append(verb.Flags,
		&cli.StringSliceFlag{Name: optionFlag, Usage: "set `key=value`, where the value is JSON or text", KeepSpace: true},
		&cli.StringFlag{Name: configFlag, Usage: "read `FILE` in place of storm.yaml"})
	for _, sub := range verb.Subcommands {
		withCommonFlags(sub)
		verb.Action = requireSubcommand
	}
	return verb
}

// requireSubcommand is the action of a command that does nothing without a verb below it.
func requireSubcommand(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("there is no verb %.100q; see %s help", c.Args().First(), c.Command.HelpName)
	}
	if c.Command.Name == c.App.Name {
		return cli.ShowAppHelp(c)
	}
	return fmt.Errorf("%s needs a verb; see %[1]s help", c.Command.HelpName)
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}
