package conf

import (
	"strings"
	"testing"
)

// What a daemon accepts must reach a worker, as JSON.
func FuzzYAML(f *testing.F) {
	f.Add("\uFEFF storm.zookeeper.servers:\r\n     - \"a\"\r\n ui.port: 0x1F\r\n x: &a {b: [1:30, 1_000, on, ~, 2001-01-01]}\r\n y: {<<: *a}\r\n")
	f.Add("supervisor.slots.ports:\n\t- 6700\nworker.childopts: |\n  -Xmx%HEAP-MEM%m\n")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := ParseYAML("storm.yaml", strings.NewReader(text))
		if err == nil {
			cfg, err = Check(cfg)
		}
		if err != nil {
			return
		}
		if _, err := cfg.MarshalJSON(); err != nil {
			t.Fatal(err)
		}
	})
}
