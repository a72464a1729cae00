package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
)

func init() { register(localValueVerb, remoteValueVerb, confVerb) }

// installation returns the folder above the program's, if that has a configuration, as Storm's
// script finds its home. Links are followed one by one, since one may lie in a Storm's bin/.
func installation(program string) string {
	program, err := exec.LookPath(program)
	for links := 0; err == nil && links < 16; links++ {
		dir, _ := filepath.Abs(filepath.Dir(program))
		if _, err := os.Stat(filepath.Join(dir, "..", "conf", "storm.yaml")); err == nil && filepath.Base(dir) == "bin" {
			return filepath.Dir(dir)
		}
		if program, err = os.Readlink(program); !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
	}
	return ""
}

func localValueVerb() *cli.Command {
	return valueVerb("localconfvalue", "print a key's value as a client sees it", true)
}

func remoteValueVerb() *cli.Command {
	return valueVerb("remoteconfvalue", "print a key's value as a daemon on this host sees it", false)
}

// otherDefaults are those of Storm that scripts ask for, although gale reads none of them.
var otherDefaults = conf.Config{"ui.host": "0.0.0.0", "ui.port": 8080, "logviewer.port": 8000, "storm.cluster.mode": "distributed"}

func valueVerb(name, usage string, client bool) *cli.Command {
	return &cli.Command{
		Name:      name,
		Usage:     usage,
		ArgsUsage: "SETTING",
		Flags:     []cli.Flag{jsonFlag()},
		Before:    wantArgs(1, 1),
		Action: func(c *cli.Context) error {
			s := sources(c)
			s.Client, s.Warn = client, func(err error) { fmt.Fprintln(c.App.ErrWriter, "gale: warning:", err) }
			cfg, err := conf.Load(s)
			if err != nil {
				return err
			}
			key := c.Args().First()
			value := conf.Merge(otherDefaults, cfg)[key]
			text := javaText(value)
			if list, ok := value.([]any); ok {
				text = strings.Join(javaTexts(list), " ")
			}
			encoded, err := valueJSON(value)
			if err != nil {
				return err
			}
			return output(c, encoded, key+": "+text+"\n")
		},
	}
}

// valueJSON keeps 1 and 1.0 apart.
func valueJSON(value any) (json.RawMessage, error) {
	var wrapped map[string]json.RawMessage
	data, err := json.Marshal(conf.Config{"": value})
	if err == nil {
		err = json.Unmarshal(data, &wrapped)
	}
	return wrapped[""], err
}

// javaText writes a value as Java's toString does.
func javaText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		return "[" + strings.Join(javaTexts(value), ", ") + "]"
	case map[string]any:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries = append(entries, key+"="+javaText(value[key]))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	scalar, _ := valueJSON(value) // a loaded value has a JSON form
	return string(scalar)
}

func javaTexts(values []any) (texts []string) {
	for _, value := range values {
		texts = append(texts, javaText(value))
	}
	return texts
}

func confVerb() *cli.Command {
	return &cli.Command{
		Name:  "conf",
		Usage: "examine the configuration",
		Subcommands: []*cli.Command{{
			Name:      "check",
			Usage:     "say what gale makes of each key; fail if one is misspelt or refused",
			ArgsUsage: "[FILE]",
			Flags:     []cli.Flag{jsonFlag()},
			Before:    wantArgs(0, 1),
			Action:    checkConf,
		}},
	}
}

func checkConf(c *cli.Context) error {
	s := sources(c)
	if c.Args().Present() {
		s.File = c.Args().First()
	}
	findings, err := conf.Review(s)
	if err != nil {
		return err
	}
	var text strings.Builder
	table, counts := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), map[conf.Verdict]int{}
	for _, f := range findings {
		counts[f.Verdict]++
		fmt.Fprintln(table, strings.TrimSuffix(fmt.Sprintf("%s\t%s\t%s: %s", f.Where, f.Key, f.Verdict, f.Note), ": "))
	}
	if len(findings) == 0 {
		fmt.Fprintln(table, "No key is set. Name a file, or set STORM_CONF_DIR.")
	}
	_ = table.Flush() // a builder does not fail
	if err := output(c, append([]conf.Finding{}, findings...), text.String()); err != nil || counts[conf.Misspelt]+counts[conf.Refused] == 0 {
		return err
	}
	return fmt.Errorf("of %d keys, %d misspelt and %d refused", len(findings), counts[conf.Misspelt], counts[conf.Refused])
}
