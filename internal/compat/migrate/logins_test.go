package migrate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
)

func TestALoginThatNimbusRefusesBlocks(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "whole"), []byte(`Client { M required username="a" password="p"; };`), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "half"), []byte(`Client { M required username="a"; };`), 0o600))
	blockers := func(file string, running conf.Config) string {
		cfg := conf.Config{"nimbus.childopts": "-D" + conf.LoginConfig.Name + "=" + filepath.Join(dir, file)}
		return strings.Join(loginBlockers(t.Context(), cfg, running), "\n")
	}
	for _, file := range []string{"whole", "on-another-host"} {
		if got := blockers(file, nil); got != "" {
			t.Errorf("%s: %s", file, got)
		}
	}
	if got := blockers("half", nil); !strings.Contains(got, "gale nimbus would not start") || !strings.Contains(got, "needs a password") {
		t.Errorf("a section without a password gave %q", got)
	}
	if got := blockers("whole", conf.Config{conf.StateStore.Name: "PaceMakerStateStorageFactory"}); !strings.Contains(got, "use the storm.yaml of Nimbus") {
		t.Errorf("a configuration without the cluster's Pacemaker gave %q", got)
	}
}
