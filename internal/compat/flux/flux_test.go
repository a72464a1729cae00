package flux

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

const (
	spoutClass = "className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout"
	boltClass  = "className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt"
	spout      = "spouts: [{id: s, " + spoutClass + ", constructorArgs: [[sh, s.sh], [a, b]]}]\n"
	bolt       = "bolts: [{id: b, " + boltClass + ", constructorArgs: [[sh, b.sh]]}]\n"
)

type outcome struct {
	model.Description
	name     string
	warnings []string
	err      error
}

// read reads main.yaml, with the values of "properties" if that is among the files.
func read(t *testing.T, files map[string]string) (o outcome) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options := Options{File: filepath.Join(dir, "main.yaml"), Environment: true, Warn: func(w string) { o.warnings = append(o.warnings, w) }}
	if files["properties"] != "" {
		options.Properties = filepath.Join(dir, "properties")
	}
	o.Description, o.name, o.err = Read(options)
	return o
}

func TestIncludesAndSubstitutionHoweverTheFilesAreSaved(t *testing.T) {
	t.Setenv("FLUX_TEST", "from the environment")
	files := map[string]string{
		"main.yaml": `name: ${name}
config:
  # ${commented}
  kept: main
  replaced: main
  topology.workers: ${workers}
  two: ${hosts[1]} and ${ENV-FLUX_TEST}
  left: ${unknown}
  switch: on
includes:
  - {file: weak.yaml}
  - {file: /strong.yaml, resource: true, override: true}
` + spout,
		"weak.yaml":   "name: weak\nconfig: {kept: weak, added: weak}\n" + strings.Replace(spout, "s.sh", "weak.sh", 1) + bolt,
		"strong.yaml": "config: {replaced: '${name}'}\n" + strings.Replace(bolt, "b.sh", "strong.sh", 1) + "streams: [{from: s, to: b, grouping: {type: ALL}}]\n",
		"properties":  "name = 风暴\nworkers: 3\nhosts=[\"x\", \\\n  \"y\"]\n",
	}
	for form, save := range map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		saved := map[string]string{}
		for name, text := range files {
			saved[name] = save(text)
		}
		got := read(t, saved)
		want := conf.Config{
			"kept": "main", "replaced": "风暴", "added": "weak", "topology.workers": int64(3),
			"two": "y and from the environment", "left": "${unknown}", "switch": true,
		}
		if diff := cmp.Diff(want, got.Conf); got.err != nil || diff != "" {
			t.Fatal(form, got.err, diff)
		}
		if s, b := got.Topology.Component("s").Command, got.Topology.Component("b").Command; got.name != "风暴" || s[1] != "s.sh" || b[1] != "strong.sh" {
			t.Errorf("%s: the name is %q, and the commands are %v and %v", form, got.name, s, b)
		}
		if len(got.warnings) != 1 || !strings.Contains(got.warnings[0], "main.yaml:8: ${unknown} has no value") {
			t.Errorf("%s: warned %q", form, got.warnings)
		}
	}
}

func TestGroupings(t *testing.T) {
	const partial = "type: CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping"
	const beans = "components: [{id: key, className: org.apache.storm.tuple.Fields, constructorArgs: [[b]]}]\n"
	for text, want := range map[string]model.Grouping{
		"type: SHUFFLE": {Kind: model.Shuffle}, "type: all": {Kind: model.All}, "type: GLOBAL": {Kind: model.Global},
		"type: NONE": {Kind: model.None}, "type: DIRECT": {Kind: model.Direct}, "type: LOCAL_OR_SHUFFLE": {Kind: model.LocalOrShuffle},
		"type: FIELDS, args: [b, a]":                 {Kind: model.Fields, Fields: []string{"b", "a"}},
		"type: FIELDS, args: []":                     {Kind: model.Global},
		partial + "}":                                {Kind: model.PartialKey, Fields: []string{"a"}},
		partial + ", constructorArgs: [{ref: key}]}": {Kind: model.PartialKey, Fields: []string{"b"}},
	} {
		got := read(t, map[string]string{"main.yaml": beans + spout + bolt + "streams: [{from: s, to: b, grouping: {" + text + "}}]"})
		if got.err != nil {
			t.Fatal(got.err)
		}
		if diff := cmp.Diff(want, got.Topology.Component("b").Inputs[0].Grouping); diff != "" {
			t.Error(text, diff)
		}
		if direct := got.Topology.Component("s").Streams[0].Direct; direct != (want.Kind == model.Direct) {
			t.Errorf("%s: direct is %v", text, direct)
		}
	}
}

func TestEverySettingOfAShellComponent(t *testing.T) {
	got := read(t, map[string]string{"main.yaml": bolt + `
components:
  - {id: env, className: java.util.HashMap, configMethods: [{name: put, args: [K, v]}]}
spouts:
  - id: s
    ` + spoutClass + `
    constructorArgs: [[python3, -u, s.py]]
    parallelism: "2"
    numTasks: 4
    properties: [{name: defaultStream, value: [a]}, {name: env, ref: env}]
    configMethods:
      - {name: setNamedStream, args: [other, [b, c]]}
      - {name: addComponentConfig, args: [own, [1, 2]]}
      - {name: changeChildCWD, args: [false]}
`})
	want := []model.Component{{
		ID: "s", Role: model.Spout, Parallelism: 2, Kind: model.Shell, Command: []string{"python3", "-u", "s.py"},
		Streams: []model.Stream{{ID: "default", Fields: []string{"a"}}, {ID: "other", Fields: []string{"b", "c"}}},
		Conf: conf.Config{
			"gale.shell.environment":  map[string]any{"K": "v"},
			"gale.shell.in.resources": false, "own": []any{int64(1), int64(2)}, "topology.tasks": int64(4),
		},
	}}
	if diff := cmp.Diff(want, got.Topology.Components, cmpopts.EquateEmpty()); got.err != nil || diff != "" {
		t.Error(got.err, diff)
	}
	if !slices.Equal(got.warnings, []string{`no stream goes to the bolt "b"; as in Flux, it is left out`}) {
		t.Errorf("warned %q", got.warnings)
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	stream := func(text string) string { return spout + bolt + "streams: [{" + text + "}]" }
	with := func(text string) string { return strings.Replace(spout, "id: s,", "id: s, "+text+",", 1) }
	for text, want := range map[string]string{
		"":                               "no components",
		"name: a\n\tspouts: []":          "main.yaml:2",
		"spout: []":                      `no key "spout"`,
		"spouts: {id: s}":                "spouts: want a list",
		"spouts: [s]":                    "item 1: want lines",
		"includes: [{file: absent}]":     "absent: no such file",
		"config: {topology.workers: x}":  "topology.workers: want a whole number",
		with("paralelism: 2"):            `spout "s": there is no key "paralelism"`,
		with("parallelism: 0"):           "parallelism: want at least 1",
		with("numTasks: 1.5"):            "want a whole number",
		with("properties: [{name: ''}]"): "has no set of 1",
		with("configMethods: [{name: setEnv, args: [{ref: absent}]}]"):                  `no component "absent"`,
		strings.Replace(spout, "[a, b]", "[a, on]", 1):                                  "put it in quotes",
		strings.Replace(spout, "[sh, s.sh]", "[]", 1):                                   "constructorArgs are the command",
		strings.Replace(spout, "s.sh", "\xe9.sh", 1):                                    "save the file as UTF-8",
		stream("from: s, to: x"):                                                        `no bolt "x"`,
		stream("from: s, to: b"):                                                        "grouping is missing",
		stream("from: x, to: b, grouping: {type: ALL}"):                                 "no such component",
		stream("from: s, to: b, grouping: {type: RANDOM}"):                              "want SHUFFLE",
		stream("from: s, to: b, grouping: {type: FIELDS, args: [z]}"):                   `field "z"`,
		strings.Repeat("#", maxFileSize+1):                                              "more than",
		"spouts: [{id: s, className: com.example.Spout}]":                               "needs Java for the class com.example.Spout",
		"topologySource: {className: X}":                                                "needs Java",
		stream("from: s, to: b, grouping: {type: CUSTOM, customClass: {className: X}}"): "needs Java",
	} {
		err := read(t, map[string]string{"main.yaml": text}).err
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrJava) != strings.Contains(want, "Java") {
			t.Errorf("%.200s: %v, want %q", text, err, want)
		}
	}
}
