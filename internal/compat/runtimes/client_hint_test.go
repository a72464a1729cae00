package runtimes

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/java/jvm"
)

func TestHintNamesTheJarThatHasLocalCluster(t *testing.T) {
	jar, err := os.Create(filepath.Join(t.TempDir(), "topology.jar"))
	if err != nil {
		t.Fatal(err)
	}
	w := zip.NewWriter(jar)
	err = w.AddFS(fstest.MapFS{"a/Local.class": {Data: []byte("org/apache/storm/LocalCluster")}, "a/Remote.class": {}})
	if err := errors.Join(err, w.Close(), jar.Close()); err != nil {
		t.Fatal(err)
	}
	s := Submission{Install: jvm.Install{Runtime: "storm@2.8.3", Home: t.TempDir()}}
	hintFor := func(class string, jars ...string) string {
		s.Args, s.Dependencies.Jars = []string{jar.Name(), class}, jars
		return s.localClusterHint()
	}
	if hint := hintFor("a.Local"); !strings.HasSuffix(hint, "--artifacts 'org.apache.storm:storm-server:2.8.3^org.apache.storm:storm-client'") {
		t.Errorf("got %q", hint)
	}
	if hint := hintFor("a.Remote") + hintFor("a.Local", "storm-server-2.8.3.jar"); hint != "" {
		t.Errorf("a class that lacks nothing gets %q", hint)
	}
}
