package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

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
			collected, err := collectCredentials(ctx, c, nimbus)
			if errors.Is(err, plugins.ErrNoStorm) && len(creds) > 0 {
				fmt.Fprintln(c.App.ErrWriter, "warning: only the credentials that you have given are uploaded:", err)
			} else if err != nil {
				return err
			}
			maps.Copy(creds, collected)
			if len(creds) == 0 {
				if c.Bool("e") {
					err = errors.New("no credentials were given for " + name)
				}
				return printOutcome(c, err, "No credentials were uploaded for %s", name)
			}
			_, err = storm.UploadNewCredentials.Call(ctx, nimbus, storm.CredentialsArgs{Name: name, Creds: storm.Credentials{Creds: creds, TopoOwner: c.String("u")}})
			return printOutcome(c, err, "Uploaded new creds to topology: %s", name)
		}),
	}
}

func collectCredentials(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (map[string]string, error) {
	cfg, err := clientConf(c)
	if err != nil {
		return nil, err
	}
	options, err := conf.ParseOptions(confSources(c).Options)
	if err != nil {
		return nil, err
	}
	return topologies.CollectCredentials(ctx, nimbus, c.Args().First(), cfg, options)
}
