package pack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFluxsArguments(t *testing.T) {
	forever, err := ParseFluxArgs(strings.Fields("--local --no-splash --sleep 9223372036854775807 t.yaml"))
	if err != nil || !forever.Local || forever.Sleep < 200*365*24*time.Hour {
		t.Errorf("got %+v, %v", forever, err)
	}
	c, err := ParseFluxArgs(strings.Fields("-r -R /t.yaml -f p -e --inactive"))
	if err != nil || c.Local || !c.Inactive || c.options.File != "/t.yaml" || c.options.Properties != "p" || !c.options.OnClassPath || !c.options.Environment {
		t.Errorf("got %+v, %v", c, err)
	}
	for args, want := range map[string]string{"-l": "one file", "a b": "one file", "a --sleep -1": "-sleep", "a --novel": "-novel"} {
		if _, err := ParseFluxArgs(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", args, err, want)
		}
	}
}

func TestWrongSourcesAreExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"t.YML":     "spouts: [{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[sh]]}]",
		"bolt.py":   "",
		"text.jar":  "text",
		"empty.jar": "PK\x05\x06" + strings.Repeat("\x00", 18),
	} {
		if err := os.WriteFile(filepath.Join(".", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for want, s := range map[string]Source{
		"no such file":                {Path: "absent.yaml"},
		"takes no arguments":          {Path: "t.YML", Args: []string{"x"}},
		"absent is no folder":         {Path: "t.YML", Resources: "absent"},
		"is for streamparse":          {Path: "t.YML", StreamparseEnv: "prod"},
		"are for Flux files":          {Path: ".", EnvFilter: true},
		"not in the topologies":       {Path: "bolt.py"},
		"not a jar":                   {Path: "text.jar"},
		"with gale jar and its main ": {Path: "empty.jar"},
	} {
		s.Output = t.Output()
		if _, err := s.Pack(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", s.Path, err, want)
		}
	}
}
