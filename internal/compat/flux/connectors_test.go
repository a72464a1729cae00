package flux

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/gale/gale/internal/model"
)

func TestWrappingAConnectorKeepsTheRestOfTheFile(t *testing.T) {
	const java = "spouts: [{id: own, className: my.Spout, constructorArgs: [2.0, 2, '2', '<é😀>', 9007199254740993]}]\n"
	wrap := func(text string) []byte {
		path := filepath.Join(t.TempDir(), "mixed.yaml")
		if err := os.WriteFile(path, []byte("name: mixed\n"+text), 0o644); err != nil {
			t.Fatal(err)
		}
		wrapped, err := WrapConnectors(Options{File: path, Complete: func(*model.Topology) error { return nil }})
		if err != nil {
			t.Fatal(err)
		}
		return wrapped
	}
	if wrapped := wrap(java); wrapped != nil {
		t.Errorf("a file without connectors has become %s", wrapped)
	}
	wrapped := wrap(java + "bolts: [{id: table, className: gale.connector.files, constructorArgs: [{dir: /data}]}]")
	var file struct {
		Spouts []struct {
			Args []any `yaml:"constructorArgs"`
		}
	}
	if err := yaml.Unmarshal(wrapped, &file); err != nil || !strings.Contains(string(wrapped), ConnectorBoltClass) {
		t.Fatalf("%v in %s", err, wrapped)
	}
	for i, want := range []any{2.0, 2, "2", "<é😀>", 9007199254740993} {
		if got := file.Spouts[0].Args[i]; got != want {
			t.Errorf("got %T %[1]v, want %T %[2]v", got, want)
		}
	}
}
