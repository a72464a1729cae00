package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/compat/jstormclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// jstormName is the name of a link to this program, under which it takes the arguments of JStorm's script.
const jstormName = "jstorm"

// runAsJStorm is run, with JStorm's verbs in place of gale's verbs of the same names.
func runAsJStorm(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	app := newApp(stdout, stderr)
	app.Name, app.HelpName = jstormName, jstormName
	for _, verb := range jstormVerbs() {
		app.Commands = slices.DeleteFunc(app.Commands, func(c *cli.Command) bool { return c.Name == verb.Name })
		app.Commands = append(app.Commands, withCommonFlags(verb))
	}
	args = slices.Clone(args)
	if i := slices.Index(args, "--exclude-jars"); i >= 0 && i+1 < len(args) {
		args[i], args[i+1] = "-"+optionFlag, "exclude.jars="+args[i+1]
	}
	if i := slices.Index(args, "--include-jars"); i >= 0 && i+1 < len(args) {
		if err := os.Setenv("STORM_EXT_CLASSPATH", strings.ReplaceAll(args[i+1], ",", string(os.PathListSeparator))); err != nil {
			return err
		}
		args = slices.Delete(args, i, i+2)
	}
	return runApp(ctx, app, append([]string{"-" + optionFlag, conf.Dialect.Name + "=" + conf.JStormDialect}, args...))
}

// jstormVerb runs an action on JStorm's service. It prints the result, or else a line of success, as JStorm does.
func jstormVerb(name, args, usage string, minArgs, maxArgs int, action func(*cli.Context, thrift.Caller) (any, error), flags ...cli.Flag) *cli.Command {
	return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: flags, Before: wantArgs(minArgs, maxArgs), Action: func(c *cli.Context) error {
		cfg, err := clientConf(c)
		if err != nil {
			return err
		}
		nimbus, err := jstormclient.Dial(c.Context, cfg)
		if err != nil {
			return err
		}
		defer nimbus.Close()
		result, err := action(c, nimbus)
		if _, void := result.(thrift.Void); void || err != nil {
			return printOutcome(c, err, "Successfully submit command %s %s", name, strings.Join(c.Args().Slice(), " "))
		}
		text, err := jstormclient.JSON(result)
		subject := "cluster"
		if c.Args().Present() {
			subject = "topology"
		}
		return printOutcome(c, err, "Successfully get %s info \n%s", subject, text)
	}}
}

func jstormVerbs() []*cli.Command {
	byName := func(verb, usage string, method thrift.Method[storm.NameArgs, thrift.Void]) *cli.Command {
		return jstormVerb(verb, "NAME", usage, 1, 1, func(c *cli.Context, nimbus thrift.Caller) (any, error) {
			return method.Call(c.Context, nimbus, storm.NameArgs{Name: c.Args().First()})
		})
	}
	monitor := jstormVerb("metricsMonitor", "NAME true|false", "turn the metrics of JStorm's workers on or off", 2, 2, jstormMonitor)
	monitor.Aliases = []string{"metrics_monitor"}
	return []*cli.Command{
		jstormVerb("list", "[NAME]", "describe the cluster or a topology, as JSON", 0, 1, jstormList),
		jstormVerb("kill", "NAME [SECONDS]", "stop a topology's spouts, wait, and remove it", 1, 2, jstormKill),
		byName("activate", "let a topology's spouts emit", jstorm.Activate),
		byName("deactivate", "pause a topology's spouts", jstorm.Deactivate),
		jstormVerb("rebalance", "NAME [SECONDS] [FILE]", "spread a topology afresh, with the file's numbers of workers and tasks", 1, 3, jstormRebalance,
			&cli.BoolFlag{Name: "r", Usage: "reassign"}),
		jstormVerb("restart", "NAME [FILE]", "submit a topology again, with the file's configuration", 1, 2, jstormRestart),
		jstormVerb("update_topology", "NAME", "begin a rolling update", 1, 1, jstormUpdate,
			&cli.StringFlag{Name: "jar", Usage: "the new `JAR`"}, &cli.StringFlag{Name: "conf", Usage: "the `FILE` of changes"}),
		jstormVerb("gray_upgrade", "NAME", "go on with an upgrade", 1, 1, jstormUpgrade,
			&cli.IntFlag{Name: "n", Usage: "replace `COUNT` workers"}, &cli.StringFlag{Name: "p", Usage: "replace those of `COMPONENT`"},
			&cli.StringFlag{Name: "w", Usage: "replace those at `HOST:PORT,...`"}),
		byName("rollback", "undo an upgrade", jstorm.RollbackTopology),
		byName("complete_upgrade", "replace the workers that an upgrade has left", jstorm.CompleteUpgrade),
		monitor,
		jstormVerb("blacklist", "add|remove HOST", "drain a host, or end that", 2, 2, jstormBlacklist),
		{Name: "zktool", Usage: "print a node of ZooKeeper, or its children", ArgsUsage: "read|list PATH", Before: wantArgs(2, 2), Action: zkTool},
	}
}

func jstormList(c *cli.Context, nimbus thrift.Caller) (any, error) {
	if c.Args().Present() {
		return jstorm.GetTopologyInfoByName.Call(c.Context, nimbus, storm.NameArgs{Name: c.Args().First()})
	}
	return jstorm.GetClusterInfo.Call(c.Context, nimbus, thrift.Void{})
}

func parseSeconds(text string) (*int32, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%.100q is no number of seconds", text)
	}
	return new(int32(n)), nil
}

func jstormKill(c *cli.Context, nimbus thrift.Caller) (_ any, err error) {
	args := storm.KillArgs{Name: c.Args().First()}
	if c.NArg() > 1 {
		args.Options.WaitSecs, err = parseSeconds(c.Args().Get(1))
		if err != nil {
			return nil, err
		}
	}
	return jstorm.KillTopologyWithOpts.Call(c.Context, nimbus, args)
}

func jstormRebalance(c *cli.Context, nimbus thrift.Caller) (_ any, err error) {
	options := jstorm.RebalanceOptions{Reassign: c.Bool("r")}
	for _, arg := range c.Args().Tail() {
		if strings.HasSuffix(arg, "yaml") || strings.HasSuffix(arg, "prop") {
			_, options.Conf, err = jstormclient.ReadChanges(arg)
		} else {
			options.WaitSecs, err = parseSeconds(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	return jstorm.Rebalance.Call(c.Context, nimbus, jstorm.RebalanceArgs{Name: c.Args().First(), Options: options})
}

func jstormRestart(c *cli.Context, nimbus thrift.Caller) (any, error) {
	_, changes, err := jstormclient.ReadChanges(c.Args().Get(1))
	if err != nil {
		return nil, err
	}
	return jstorm.Restart.Call(c.Context, nimbus, jstorm.RestartArgs{Name: c.Args().First(), JSONConf: changes})
}

func jstormUpdate(c *cli.Context, nimbus thrift.Caller) (any, error) {
	if !c.IsSet("jar") && !c.IsSet("conf") {
		return nil, errors.New("update_topology needs -jar, -conf or both")
	}
	changes, text, err := jstormclient.ReadChanges(c.String("conf"))
	args := jstorm.UpdateArgs{Name: c.Args().First(), UpdateConf: text}
	if err == nil {
		args.UploadedLocation, err = jstormclient.Upload(c.Context, nimbus, c.String("jar"), changes)
	}
	if err != nil {
		return nil, err
	}
	return jstorm.UpdateTopology.Call(c.Context, nimbus, args)
}

func jstormUpgrade(c *cli.Context, nimbus thrift.Caller) (any, error) {
	return jstorm.GrayUpgrade.Call(c.Context, nimbus, jstorm.UpgradeArgs{
		Name: c.Args().First(), Component: c.String("p"), WorkerNum: int32(min(c.Int("n"), math.MaxInt32)),
		Workers: strings.FieldsFunc(c.String("w"), func(r rune) bool { return r == ',' || r == ' ' }),
	})
}

func jstormMonitor(c *cli.Context, nimbus thrift.Caller) (any, error) {
	on, err := strconv.ParseBool(c.Args().Get(1))
	if err != nil {
		return nil, fmt.Errorf("want true or false, not %.100q", c.Args().Get(1))
	}
	return jstorm.MetricMonitor.Call(c.Context, nimbus, jstorm.MonitorArgs{Name: c.Args().First(), Options: jstorm.MonitorOptions{IsEnable: &on}})
}

func jstormBlacklist(c *cli.Context, nimbus thrift.Caller) (any, error) {
	args := jstorm.HostArgs{Host: c.Args().Get(1)}
	switch c.Args().First() {
	case "add":
		return jstorm.SetHostInBlackList.Call(c.Context, nimbus, args)
	case "remove":
		return jstorm.RemoveHostOutBlackList.Call(c.Context, nimbus, args)
	}
	return nil, fmt.Errorf("want add or remove, not %.100q", c.Args().First())
}

// zkTool reads or lists a node. As in JStorm, the path starts at ZooKeeper's own root, and not at
// storm.zookeeper.root.
func zkTool(c *cli.Context) error {
	cfg, err := clientConf(c)
	if err != nil {
		return err
	}
	nodes, err := jstormlayout.OpenZKTool(c.Context, cfg)
	if err != nil {
		return err
	}
	defer nodes.Close()
	switch path := c.Args().Get(1); c.Args().First() {
	case "list":
		names, err := nodes.List(c.Context, path)
		return printOutcome(c, err, "%s", strings.Join(names, "\n"))
	case "read":
		text, err := nodes.Read(c.Context, path)
		return printOutcome(c, err, "%s", text)
	}
	return fmt.Errorf("gale's zktool can read and list, but not %.100q; Nimbus cleans up by itself", c.Args().First())
}
