package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func TestUIRunsOnAFullOrReadOnlyDisk(t *testing.T) {
	gale := fixture.Gale(t)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: gale, dir: t.TempDir()}
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), "nimbus.seeds: [127.0.0.1]\n")
		fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir, "-c", "ui.port=8081")).UntilPrinted("Nimbus is ready")
		// The mount is the sandbox's own.
		disk := t.TempDir()
		fixture.Check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"))
		t.Cleanup(func() { fixture.Check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
		filler := fixture.WriteFile(t, filepath.Join(disk, "filler"), strings.Repeat("x", 256<<10))
		untilServed := func(path, text string) {
			t.Helper()
			fixture.Until(t, path+" has "+text, func() bool {
				_, body := fetch(uiHome + path)
				return strings.Contains(body, text)
			})
		}

		ui := fixture.Start(t, "ui", c.command("ui", "-c", "storm.local.dir="+disk))
		untilServed("ui/alerts", "no space left on device")
		untilServed("metrics", "gale_history_kept 0")
		untilStatus(t, uiHome+"readyz", http.StatusOK)
		fixture.Check(t, os.Remove(filler))
		untilServed("metrics", "gale_history_kept 1")

		ui.Kill()
		fixture.Check(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
		fixture.Start(t, "ui", c.command("ui", "-c", "storm.local.dir="+disk))
		untilServed("ui/alerts", "read-only file system")
		untilStatus(t, uiHome+"readyz", http.StatusOK)
	})
}
