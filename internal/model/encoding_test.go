package model

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gale/gale/internal/conf"
)

// The texts are as format 1 has them in jars and in workers' specs.
func TestStoredComponentsKeepTheirForm(t *testing.T) {
	for text, want := range map[string]Component{
		`"conf":{"gale.spout.replays":true,"own":1}`:                                      {Kind: Go, Source: SourceTraits{Replays: true}, Conf: conf.Config{"own": int64(1)}},
		`"conf":{"gale.window.offset.ms":0,"gale.window.size.ms":60000}`:                  {Kind: Go, Windows: &Windows{SizeMillis: 60000, Aligned: true}},
		`"shell":{"command":"python3","script":"a b.py"}`:                                 {Kind: Shell, Command: []string{"python3", "a b.py"}},
		`"shell":{"command":"./run","script":""},"conf":{"gale.shell.command":["./run"]}`: {Kind: Shell, Command: []string{"./run"}},
		`"shell":{"command":"gale-connector","script":"kafka"},"conf":{"gale.connector":{"topic":"a"}}`: {
			Kind: Connector, Connector: ConnectorSpec{Name: "kafka", Settings: map[string]any{"topic": "a"}},
		},
	} {
		stored := `{"components":[{"id":"a","kind":"spout",` + text + `}]}`
		want.ID, want.Role = "a", Spout
		var got Topology
		if err := json.Unmarshal([]byte(stored), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]Component{want}, got.Components, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
		again, err := json.Marshal(got)
		// Old readers pass over the one field that is new.
		if strings.Replace(string(again), `"implementation":"go",`, "", 1) != stored {
			t.Errorf("%s is written as %s, %v", stored, again, err)
		}
	}
}
