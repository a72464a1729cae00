package jvm

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gale/gale/internal/conf"
)

func TestClosest(t *testing.T) {
	offered := []string{"native", "storm@1.2.4", "storm@2.4.0", "storm@2.10.0", "storm@2.8.3", "jstorm@2.2.1"}
	for wanted, want := range map[string]string{
		"native": "native", "storm": "storm@2.10.0", "storm@1": "storm@1.2.4", "storm@1.1.0.2.6.5-292": "storm@1.2.4",
		"storm@2.8.0": "storm@2.8.3", "storm@2.4.1-SNAPSHOT": "storm@2.4.0", "storm@2.0.0": "storm@2.10.0",
		"storm@0.10.2": "", "storm@3.0.0": "", "jstorm": "jstorm@2.2.1", "jstorm@2.2.0": "jstorm@2.2.1", "jstorm@2.1.1": "", "other": "",
	} {
		if got := Closest(offered, wanted); got != want || Serves(offered, wanted) != (want != "") {
			t.Errorf("%s gave %q, want %q", wanted, got, want)
		}
	}
}

func TestInstalls(t *testing.T) {
	dir := t.TempDir()
	for _, jar := range []string{
		"own [2]/lib-worker/storm-client-2.4.0.jar", "own [2]/lib/storm-core-2.4.0.jar", "env/lib/storm-core-1.2.4.jar",
		"fetched/a/lib/storm-client-2.4.0.jar", "fetched/b/jstorm-core-2.2.1.jar", "fetched/.new/lib/storm-client-2.8.3.jar",
	} {
		path := filepath.Join(dir, jar)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	t.Setenv("STORM_HOME", dir+"/env")
	t.Setenv("JSTORM_HOME", "")
	t.Setenv("JAVA_HOME", "/jdk")
	var got []string
	for _, install := range Installs(conf.Config{
		conf.RuntimeHomes.Name: []any{dir + "/own [2]", dir + "/absent"}, conf.RuntimeDir.Name: dir + "/fetched",
		conf.WorkerClassPaths.Name: map[string]any{"1.1": "/a/*:/b"},
		conf.RuntimeJavaHomes.Name: map[string]any{"storm@1": "/eight", "storm@1.1": "/seven", "storm@2.40": "/other"},
	}) {
		got = append(got, install.Runtime, install.ClassPath[0], install.Java)
	}
	if want := []string{
		"storm@2.4.0", dir + "/own [2]/lib-worker/*", "/jdk/bin/java", "storm@1.2.4", dir + "/env/lib/*", "/eight/bin/java",
		"storm@1.1", "/a/*", "/seven/bin/java", "jstorm@2.2.1", dir + "/fetched/b/*", "/jdk/bin/java",
	}; !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
