package main

import (
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/conf"
)

func localConfValueVerb() *cli.Command {
	return confValueVerb("localconfvalue", "print a key's value as a client sees it", true)
}

func remoteConfValueVerb() *cli.Command {
	return confValueVerb("remoteconfvalue", "print a key's value as a daemon on this host sees it", false)
}

func confValueVerb(name, usage string, client bool) *cli.Command {
	return &cli.Command{
		Name:      name,
		Usage:     usage,
		ArgsUsage: "SETTING",
		Flags:     []cli.Flag{jsonFlag()},
		Before:    wantArgs(1, 1),
		Action: func(c *cli.Context) error {
			s := confSources(c)
			s.Client = client
			s.Warn = func(err error) { console.Warn(c.App.ErrWriter, err.Error()) }
			cfg, err := conf.Load(s)
			if err != nil {
				return err
			}
			key := c.Args().First()
			value, text := stormclient.ConfValue(cfg, key)
			encoded, err := stormclient.ValueJSON(value)
			if err != nil {
				return err
			}
			return output(c, encoded, key+": "+text+"\n")
		},
	}
}
