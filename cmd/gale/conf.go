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

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/conf"
)

func init() { register(localValueVerb, remoteValueVerb) }

// installation returns the folder above the program's, if that has a configuration, as Storm's
// script finds its home. Links are followed one by one, since one may lie in a Storm's bin/.
func installation(program string) string {
	program, err := exec.LookPath(program)
	for links := 0; err == nil && links < 16; links++ {
		dir, _ := filepath.Abs(filepath.Dir(program))
		if _, err := os.Stat(filepath.Join(dir, "..", "conf", "storm.yaml")); err == nil && filepath.Base(dir) == "bin" {
			return filepath.Dir(dir)
		}
		program, err = os.Readlink(program)
		if !filepath.IsAbs(program) {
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
