package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/conf"
)

func waitFlag() cli.Flag {
	return &cli.IntFlag{
		Name:        "w",
		Aliases:     []string{"wait", "wait-time-secs"},
		Usage:       "let tuples drain for `SECONDS`",
		DefaultText: conf.TopologyMessageTimeoutSecs.Name,
	}
}

func workersFlag() cli.Flag {
	return &cli.IntFlag{Name: "n", Aliases: []string{"num-workers"}, Usage: "use `COUNT` workers", DefaultText: "as before"}
}

func watchFlag() cli.Flag {
	return &cli.DurationFlag{Name: "watch", Value: 10 * time.Second, Usage: "measure for `TIME`", Action: func(_ *cli.Context, d time.Duration) error {
		if d < 2*time.Second {
			return errors.New("--watch takes at least 2s, since workers report each second")
		}
		return nil
	}}
}

// intFlag returns the value of an integer flag, or nil if the flag is not given. It fails unless the value is at
// least minValue and fits Thrift's i32.
func intFlag(c *cli.Context, flag string, minValue int) (*int32, error) {
	if !c.IsSet(flag) {
		return nil, nil
	}
	if n := c.Int(flag); n < minValue || n > math.MaxInt32 {
		return nil, fmt.Errorf("-%s takes a number from %d to %d, not %d", flag, minValue, math.MaxInt32, n)
	}
	return new(int32(c.Int(flag))), nil
}

// secondsFlag returns the duration of a flag that counts seconds.
func secondsFlag(c *cli.Context, flag string) time.Duration {
	return time.Duration(c.Int(flag)) * time.Second
}

// parseComponentCount parses COMPONENT=COUNT. A component's id may itself contain "=".
func parseComponentCount(pair string) (id string, count int32, ok bool) {
	split := strings.LastIndexByte(pair, '=')
	n, err := strconv.ParseInt(pair[split+1:], 10, 32)
	return pair[:max(split, 0)], int32(n), split > 0 && err == nil && n > 0
}

// refuseFlags fails if one of the flags is given. when completes the sentence "the flag has no effect ...".
func refuseFlags(c *cli.Context, when string, names ...string) error {
	for _, name := range names {
		if c.IsSet(name) {
			return fmt.Errorf("%s has no effect %s", withDashes(name), when)
		}
	}
	return nil
}

// withDashes returns a flag's name as the help shows it: -n or --name.
func withDashes(name string) string { return strings.Repeat("-", min(len(name), 2)) + name }

// wantArgs checks the number of a verb's arguments. A maxArgs of -1 allows any number.
func wantArgs(minArgs, maxArgs int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		if n := c.NArg(); n < minArgs || maxArgs >= 0 && n > maxArgs {
			return fmt.Errorf("usage: %s [options] %s", c.Command.HelpName, c.Command.ArgsUsage)
		}
		return nil
	}
}
