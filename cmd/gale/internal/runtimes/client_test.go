package runtimes

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/jvm"
)

func TestOnlyStorm1TransformsJars(t *testing.T) {
	jar := filepath.Join(t.TempDir(), "topology.jar")
	if err := os.WriteFile(jar, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for runtime, want := range map[string]bool{"storm@1.2.4": true, "storm@2.8.3": false, "storm@0.10.2": false, "jstorm@2.2.1": false} {
		var commands strings.Builder
		err := Submission{
			Install: jvm.Install{Runtime: runtime, Java: "echo"}, Conf: conf.Config{"client.jartransformer.class": "Rewriter"},
			Args: []string{jar, "Main"}, Stdout: &commands, Stderr: io.Discard,
		}.Run(t.Context())
		if err != nil || strings.Contains(commands.String(), "Rewriter") != want || !strings.HasSuffix(commands.String(), " Main\n") {
			t.Errorf("%s ran %s: %v", runtime, &commands, err)
		}
	}
}
