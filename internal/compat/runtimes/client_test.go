package runtimes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gale/gale/internal/conf"
)

func TestTheClientIsTheNewestOfTheClustersKind(t *testing.T) {
	t.Setenv("STORM_HOME", "")
	t.Setenv("JSTORM_HOME", "")
	dir := t.TempDir()
	for _, jar := range []string{"jstorm@2.2.1/lib/jstorm-core-2.2.1.jar", "storm@1.2.4/lib/storm-core-1.2.4.jar", "storm@2.8.3/lib/storm-client-2.8.3.jar"} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, jar)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, jar), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for want, cfg := range map[string]conf.Config{
		"storm@2.8.3": {"gale.runtime": "native"}, "jstorm@2.2.1": {"gale.dialect": "jstorm"}, "storm@1.2.4": {"gale.runtime.homes": dir + "/storm@1.2.4"},
	} {
		if install, _ := ClientInstall(conf.Merge(cfg, conf.Config{"gale.runtime.dir": dir})); install.Runtime != want {
			t.Errorf("%v gives %s, want %s", cfg, install.Runtime, want)
		}
	}
}
