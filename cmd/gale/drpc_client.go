package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/drpc/client"
)

// callTimeout is added to the server's own time-out for a request, so that the server's error arrives first.
const callTimeout = time.Minute

func drpcClientVerb() *cli.Command {
	return &cli.Command{
		Name:      "drpc-client",
		Usage:     "call functions that topologies serve",
		ArgsUsage: "FUNCTION ARGUMENT [FUNCTION ARGUMENT]...",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "f", Aliases: []string{"function"}, Usage: "call `FUNCTION` with each of the arguments"},
			jsonFlag(),
		},
		Before: wantArgs(1, -1),
		Action: func(c *cli.Context) error {
			cfg, err := clientConf(c)
			if err == nil && !c.IsSet("f") && c.NArg()%2 != 0 {
				err = errors.New("without -f, the arguments are pairs of a function and its argument")
			}
			if err == nil {
				cfg = completeFromNimbus(c.Context, cfg, conf.DRPCServers.Name, conf.DRPCPort.Name)
			}
			for args := c.Args().Slice(); err == nil && len(args) > 0; args = args[1:] {
				function := c.String("f")
				if !c.IsSet("f") {
					function, args = args[0], args[1:]
				}
				err = callFunction(c, cfg, function, args[0])
			}
			return err
		},
	}
}

func callFunction(c *cli.Context, cfg conf.Config, function, args string) error {
	ctx, cancel := context.WithTimeout(c.Context, conf.DRPCRequestTimeoutSecs.Duration(cfg)+callTimeout)
	defer cancel()
	result, err := client.Execute(ctx, cfg, thriftauth.NewDialer(cfg, conf.DRPCTransport).Dial, function, args)
	if err != nil {
		return fmt.Errorf("%s %.100q: %w", function, args, err)
	}
	return output(c, map[string]string{"function": function, "args": args, "result": result}, function+` "`+args+`" => "`+result+"\"\n")
}
