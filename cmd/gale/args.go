package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/pack"
)

// The names of the flags that every verb has.
const (
	optionFlag = "c"
	configFlag = "config"
)

// leadingArgs lists the verbs that pass arguments on to a program, each with the number of its own arguments, which
// come first.
var leadingArgs = map[string]int{"submit": 2, "update": 2, "pack": 2, "jar": 2, "shell": 2, "local": 1, "dev": 1, "plan": 1}

// isForProgram reports whether a flag that follows these arguments of a verb belongs to a program. Among the sources
// of topologies, only Go and Python code are programs.
func isForProgram(verb string, args []string) bool {
	if leadingArgs[verb] == 0 || len(args) < leadingArgs[verb] {
		return false
	}
	if runsMainClass(verb, args) {
		return true
	}
	if verb == "update" {
		// A third argument after a Java jar is its main class.
		return pack.Source{Path: args[1]}.TakesArgs() || len(args) > 2
	}
	if verb == "plan" && !isSourcePath(args[0]) {
		return false
	}
	takesSource := verb == "submit" || verb == "pack" || verb == "local" || verb == "plan"
	return !takesSource || pack.Source{Path: args[0]}.TakesArgs()
}

// flagsFirst reorders a command line as the parser needs it: the verb, its flags, "--", and its arguments. Scripts
// that were written for Storm put flags anywhere, and -c and --config even among a program's arguments.
func flagsFirst(app *cli.App, args []string) ([]string, error) {
	var verb *cli.Command
	var path, flags, rest []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "-storm_config_opts" { // This is the long name of -c in Storm 2.
			arg = "-" + optionFlag
		}
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		isFlag := strings.HasPrefix(arg, "-") && arg != "-"
		// Go programs commonly have a -config of their own, so only --config is taken from among their arguments.
		forProgram := verb != nil && isFlag && isForProgram(verb.Name, rest)
		common := isFlag && (name == optionFlag || name == configFlag && (!forProgram || strings.HasPrefix(arg, "--")))
		// Storm 1 takes the flags of storm jar even before the verb.
		common = common || verb == nil && isFlag && slices.Contains(dependencyFlagNames, name)
		switch {
		case verb == nil && !common:
			verb = app.Command(arg)
			if verb == nil {
				return args[i:], nil
			}
			path = append(path, verb.Name)
		case !common && len(verb.Subcommands) > 0:
			verb = verb.Command(arg)
			if verb == nil {
				return append(path, args[i:]...), nil
			}
			path = append(path, verb.Name)
		case arg == "--":
			rest = append(rest, args[i+1:]...)
			i = len(args)
		case !isFlag || !common && !isReserved(verb, rest, arg, name) && forProgram:
			rest = append(rest, arg)
		case name == "h" || name == "help":
			return append(path, arg), nil
		case !common && hasJoinedValue(verb, arg, name):
			flags = append(flags, arg[:2], withoutLeadingZeros(verb, arg[1:2], arg[2:]))
		case hasValue:
			_, value, _ := strings.Cut(arg, "=")
			flags = append(flags, strings.TrimSuffix(arg, value)+withoutLeadingZeros(verb, name, value))
		case !common && !takesValue(verb, name):
			flags = append(flags, arg)
		case i+1 == len(args):
			return nil, fmt.Errorf("%s needs a value", arg)
		default:
			i++
			flags = append(flags, arg, withoutLeadingZeros(verb, name, args[i]))
		}
	}
	if verb == nil {
		return nil, nil
	}
	return slices.Concat(path, flags, []string{"--"}, rest), nil
}

// isReserved reports whether gale takes a flag even from among a program's arguments. A program would probably ignore
// such a flag, and ignoring --fresh or --canary does harm. After "--" nothing is reserved. A main class loses only the flags
// that Storm's script takes.
func isReserved(verb *cli.Command, args []string, arg, name string) bool {
	if runsMainClass(verb.Name, args) {
		return slices.Contains(mainClassFlagNames, name) && strings.HasPrefix(arg, "--") && hasFlag(verb, name)
	}
	return name == ttlFlag || slices.Contains(reservedFlags, name) && strings.HasPrefix(arg, "--") && hasFlag(verb, name)
}

// reservedFlags say what becomes of a topology's state and workers, or what gale plan prints.
var reservedFlags = []string{"from", "fresh", "set", "step", "settle", "canary", "resume", "rollback", "replace-args", "rate", "watch", "json"}

func hasFlag(verb *cli.Command, name string) bool {
	return slices.ContainsFunc(verb.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
}

// hasJoinedValue reports whether a flag has its value attached, as in -w0, which Storm allows.
func hasJoinedValue(verb *cli.Command, arg, name string) bool {
	return len(arg) > 2 && arg[1] != '-' && takesValue(verb, arg[1:2]) && !hasFlag(verb, name)
}

// withoutLeadingZeros rewrites the value of an integer flag. The parser would read 010 as octal, and Storm does not.
func withoutLeadingZeros(verb *cli.Command, name, value string) string {
	n, err := strconv.Atoi(value)
	if err != nil || verb == nil || !slices.ContainsFunc(verb.Flags, func(f cli.Flag) bool {
		_, isNumber := f.(*cli.IntFlag)
		return isNumber && slices.Contains(f.Names(), name)
	}) {
		return value
	}
	return strconv.Itoa(n)
}

func takesValue(verb *cli.Command, name string) bool {
	return slices.ContainsFunc(verb.Flags, func(f cli.Flag) bool {
		_, isSwitch := f.(*cli.BoolFlag)
		return !isSwitch && slices.Contains(f.Names(), name)
	})
}
