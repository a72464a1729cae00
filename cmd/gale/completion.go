package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// completionScripts ask this program for candidates, and fall back on file names. They never let the shell expand a
// name that comes from the cluster.
var completionScripts = map[string]string{
	"bash": `_gale_complete() {
	local word
	COMPREPLY=()
	while IFS= read -r word; do
		printf -v word %q "$word"
		COMPREPLY+=("$word")
	done < <("${COMP_WORDS[0]}" __candidates -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gale_complete PROGRAM
`,
	"zsh": `#compdef PROGRAM
_gale_complete() {
	local -a found
	found=(${(f)"$("${words[1]}" __candidates -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( ${#found} )); then compadd -a found; else _files; fi
}
compdef _gale_complete PROGRAM
`,
	"fish": `function __gale_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l found (command $words[1] __candidates -- $words[2..] "$current" 2>/dev/null)
	if set -q found[1]
		printf '%s\n' $found
	else
		__fish_complete_path "$current"
	end
end
complete -c PROGRAM -f -a '(__gale_complete)'
`,
}

func completionVerb() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes verbs, flags and names; load it with source",
		ArgsUsage: "bash|zsh|fish",
		Before:    wantArgs(1, 1),
		Action: func(c *cli.Context) error {
			script, ok := completionScripts[c.Args().First()]
			if !ok {
				return fmt.Errorf("there is no completion for %q; choose bash, zsh or fish", c.Args().First())
			}
			program := filepath.Base(os.Args[0])
			if !regexp.MustCompile(`^\w[\w-]*$`).MatchString(program) {
				program = c.App.Name
			}
			return output(c, nil, strings.ReplaceAll(script, "PROGRAM", program))
		},
	}
}

// candidatesVerb is what the completion scripts call. Its arguments are the words of a command line, of which the
// last is being typed.
func candidatesVerb() *cli.Command {
	return &cli.Command{
		Name:   "__candidates",
		Hidden: true,
		Before: wantArgs(1, -1),
		Action: func(c *cli.Context) error {
			words := c.Args().Slice()
			typed := words[len(words)-1]
			for _, word := range slices.Sorted(slices.Values(candidates(c, words[:len(words)-1], typed))) {
				if strings.HasPrefix(word, typed) && !strings.Contains(word, "\n") {
					fmt.Fprintln(c.App.Writer, word)
				}
			}
			return nil
		},
	}
}

func candidates(c *cli.Context, words []string, typed string) (found []string) {
	verb := withCommonFlags(&cli.Command{})
	verb.Subcommands = c.App.Commands
	s := confSources(c)
	s.Client = true
	arguments := 0
	for i := 0; i < len(words); i++ {
		flag := strings.TrimLeft(words[i], "-")
		switch sub := verb.Command(words[i]); {
		case sub != nil && sub.Name == "help":
		case sub != nil:
			verb = sub
		case flag == words[i]:
			arguments++
		case !takesValue(verb, flag):
		case i+1 == len(words) && flag == optionFlag:
			return completeNames(c.Context, "SETTING", s)
		case i+1 == len(words):
			return nil
		default:
			i++
			if flag == configFlag {
				s.File = words[i]
			}
		}
	}
	for _, sub := range verb.VisibleCommands() {
		found = append(found, sub.Name)
	}
	if strings.HasPrefix(typed, "-") {
		for _, flag := range verb.Flags {
			for _, name := range flag.Names() {
				found = append(found, "--"[:min(len(name), 2)]+name)
			}
		}
		return found
	}
	// The usage line says what kind of name each argument is.
	kinds := strings.Fields(verb.ArgsUsage)
	if len(kinds) == 1 && strings.Contains(kinds[0], "...") {
		arguments = 0
	}
	if arguments < len(kinds) && (leadingArgs[verb.Name] == 0 || kinds[arguments] == "NAME" && arguments == 0) {
		return completeNames(c.Context, strings.Trim(kinds[arguments], "[]."), s)
	}
	return found
}

// completeNames returns the names that an argument of this kind can have. If the cluster does not answer within two
// seconds, it returns none.
func completeNames(ctx context.Context, kind string, s conf.Sources) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	cfg, _ := conf.Load(s)
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	switch {
	case kind == "SETTING":
		names = slices.Collect(maps.Keys(cfg))
	case cfg == nil:
	case kind == "NAME":
		topologies, _ := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
		for _, t := range topologies {
			names = append(names, t.Name)
		}
	case kind == "HOST":
		hosts, _ := gale.GetHosts.Call(ctx, nimbus, thrift.Void{})
		for _, h := range hosts {
			names = append(names, h.Name)
		}
	case kind == "KEY":
		names, _ = nimbus.BlobKeys(ctx)
	case kind == strings.ToLower(kind) && strings.Contains(kind, "|"):
		names = strings.Split(kind, "|")
	}
	return names
}
