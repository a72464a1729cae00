package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestEveryVerbOfStormIsKnown(t *testing.T) {
	app := newApp(nil, nil)
	for name := range strings.FieldsSeq(`jar local list kill activate deactivate rebalance get-errors monitor blobstore set_log_level
		upload-credentials shell repl admin heartbeats kill_workers node-health-check drpc-client localconfvalue remoteconfvalue classpath
		server_classpath version nimbus supervisor ui logviewer drpc pacemaker dev-zookeeper sql`) {
		if app.Command(name) == nil {
			t.Errorf("there is no verb %s", name)
		}
	}
	docs, err := os.ReadFile("../../docs/cli.md")
	var check func(verbs []*cli.Command)
	check = func(verbs []*cli.Command) {
		seen := map[string]bool{}
		for _, verb := range verbs {
			if !takesValue(verb, optionFlag) || !takesValue(verb, configFlag) || seen[verb.Name] {
				t.Errorf("%s lacks the common flags, or is there twice", verb.Name)
			}
			seen[verb.Name] = true
			if !strings.Contains(string(docs), verb.Name) && verb.Name[0] != '_' {
				t.Errorf("%s is not in the manual (%v)", verb.Name, err)
			}
			check(verb.Subcommands)
		}
	}
	check(app.Commands)
}

func TestHelpIsAlphabetical(t *testing.T) {
	visible := newApp(nil, nil).VisibleCommands()
	for i := 1; i < len(visible); i++ {
		if visible[i].Name < visible[i-1].Name {
			t.Errorf("%s comes after %s", visible[i].Name, visible[i-1].Name)
		}
	}
}

func TestValuesAndChecks(t *testing.T) {
	startFakeNimbus(t)
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	writeFile(t, home+"/conf/storm.yaml", "nimbus.seeds: [a, b]\nown: {k: [1, 2.0], s: <x>}\nsupervisor.cpu.capacity: 800\n")
	writeFile(t, os.Getenv("HOME")+"/.storm/storm.yaml", "nimbus.host: mine\n")
	bad := writeFile(t, home+"/bad.yaml", "topology.worker: 2\nnimbus.thrift.port: high\n")
	for line, want := range map[string]string{
		"remoteconfvalue nimbus.seeds":                   "nimbus.seeds: a b\n",
		"localconfvalue nimbus.seeds --json":             `["mine"]` + "\n",
		"remoteconfvalue own":                            "own: {k=[1, 2.0], s=<x>}\n",
		"remoteconfvalue supervisor.cpu.capacity --json": "800\n",
		"localconfvalue unset":                           "unset: null\n",
		"localconfvalue ui.port":                         "ui.port: 8080\n",
		"localconfvalue a -c a=b=c":                      "a: b=c\n",
		"localconfvalue --json --config BAD topology.worker": "gale: warning: BAD:2: nimbus.thrift.port: " +
			"want a whole number from 1 to 65535, not \"high\"\n2\n",
		"conf check BAD": "BAD:1  topology.worker     misspelt: did you mean topology.workers?\n" +
			"BAD:2  nimbus.thrift.port  refused: want a whole number from 1 to 65535, not \"high\"\nof 2 keys, 1 misspelt and 1 refused",
		"conf check --json --config " + os.DevNull + " -c topology.workers=2": `[{"key":"topology.workers","where":"-c","verdict":"honoured","note":"","readBy":["native","storm","jstorm"]}]` + "\n",
	} {
		if got, _ := (fakeNimbus{}).run(t, strings.ReplaceAll(line, "BAD", bad)); strings.ReplaceAll(got, bad, "BAD") != want {
			t.Errorf("%s printed\n%s\nwant\n%s", line, got, want)
		}
	}
}

func TestHealthChecks(t *testing.T) {
	for script, want := range map[string]string{
		"echo fine":              "succeeded",
		"echo full >&2; exit 3":  "failed (exit status 3): full",
		"echo; echo ERROR: full": "failed: ERROR: full",
		"sleep 300":              "took longer than storm.health.check.timeout.ms",
	} {
		dir, timeout := filepath.Dir(writeFile(t, t.TempDir()+"/check", "#!/bin/sh\n"+script)), "60000"
		if strings.HasPrefix(script, "sleep") {
			timeout = "50"
		}
		got, _ := fakeNimbus{}.run(t, "node-health-check -c storm.health.check.dir="+dir+" -c storm.health.check.timeout.ms="+timeout)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", script, got)
		}
	}
}
