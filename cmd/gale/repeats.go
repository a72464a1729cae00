package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
)

// lastValueWinsVerbs are the verbs of Storm that have flags with one value. If such a flag is repeated, Storm takes
// the last value, and scripts may rely on that.
var lastValueWinsVerbs = []string{"kill", "rebalance", "monitor", "blobstore", "upload-credentials", "drpc-client", "local", "jar"}

// checkRepeats refuses two values for a flag that takes one, or warns where Storm allows them. args are what flagsFirst returns.
func checkRepeats(app *cli.App, args []string) error {
	end := slices.Index(args, "--")
	if end < 1 || app.Command(args[0]) == nil {
		return nil
	}
	verb, values := app.Command(args[0]), map[string]string{}
	for i := 1; i < end; i++ {
		if sub := verb.Command(args[i]); sub != nil {
			verb = sub
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !takesValue(verb, name) {
			continue
		}
		if !joined {
			i++
			value = args[i]
		}
		flag := verb.Flags[slices.IndexFunc(verb.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })]
		earlier, repeated := values[name]
		values[name] = value
		if _, isList := flag.(*cli.StringSliceFlag); isList || !repeated || earlier == value {
			continue
		}
		if name != configFlag && app.Name != jstormName && !slices.Contains(lastValueWinsVerbs, args[0]) {
			return fmt.Errorf("%s takes one value, and is given twice", withDashes(name))
		}
		console.Warn(app.ErrWriter, withDashes(name)+" is given twice, and only the last counts")
	}
	return nil
}
