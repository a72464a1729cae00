package stormclient

import (
	"encoding/json"
	"maps"
	"os/exec"
	"strings"
	"testing"
)

const sampleINI = `# A comment.
[DEFAULT]
BASE = /opt
[other]
UNUSED: 1
[environment]
JAVA_HOME:%(BASE)s/jdk
; Another.
STORM_JAR_JVM_OPTS = -Da="b c" -Dd=e;f #g
    -XX:MaxRAMPercentage=50%%

empty=
`

func TestINIReadsAsPythonDoes(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("this test needs python3:", err)
	}
	python := exec.Command("python3", "-c", "import configparser, json, sys\nc = configparser.ConfigParser(); c.optionxform = str\n"+
		"c.read_file(sys.stdin); print(json.dumps(dict(c['environment'])))")
	python.Stdin = strings.NewReader(sampleINI)
	text, err := python.Output()
	var want map[string]string
	if err != nil || json.Unmarshal(text, &want) != nil {
		t.Fatalf("Python printed %s: %v", text, err)
	}
	if got, err := parseEnvINI(sampleINI); err != nil || len(got) != 4 || !maps.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestBadINIIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"A=1": "line 1: want NAME:value", "[environment]\nA": "line 2", "[environment]\nA=%(B)s": `no "B"`, "[environment]\nA=%(A)s%(A)s": "circle",
	} {
		if _, err := parseEnvINI(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzEnvINI(f *testing.F) {
	f.Add(sampleINI)
	f.Fuzz(func(t *testing.T, text string) {
		variables, _ := parseEnvINI(text)
		for name := range variables {
			if name == "" || strings.Contains(name, "=") {
				t.Errorf("no variable can be called %q", name)
			}
		}
	})
}
