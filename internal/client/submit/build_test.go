package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/model/workerlink"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// module writes a module of its own, with one Go file and one resource.
func module(t *testing.T, source string) string {
	dir := filepath.Join(t.TempDir(), "my topology")
	check(t, os.MkdirAll(filepath.Join(dir, resourcesDir), 0o750))
	for name, content := range map[string]string{"go.mod": "module example.com/t\n", "main.go": source, "resources/bolt.py": "pass"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func TestBuildPacksBinaryArgumentsAndResources(t *testing.T) {
	dir := module(t, fmt.Sprintf(`package main
import "os"
func main() {
	if _, err := os.Stat("bolt.py"); err != nil { panic(err) }
	os.WriteFile(os.Getenv(%q), []byte(%q + os.Args[1] + "}}"), 0600)
}`,
		workerlink.DescribeEnv, `{"topology":{"components":[{"id":"words"}]},"conf":{"topology.workers":`))
	pt, err := Program{Package: dir, Args: []string{"3", "$two words"}, Output: t.Output()}.Build(t.Context(), []string{LocalPlatform})
	check(t, err)
	if pt.Name != "my topology" || pt.Topology.Component("words") == nil || conf.TopologyWorkers.Get(pt.Conf) != 3 {
		t.Errorf("got the bundle %+v", pt)
	}
	manifest, err := jar.Inspect(pt.Jar)
	check(t, err)
	if len(manifest.Binaries) != 1 || manifest.Binaries[LocalPlatform] == "" || !slices.Equal(manifest.Args, []string{"3", "$two words"}) {
		t.Errorf("got the manifest %+v", manifest)
	}
	unpacked := t.TempDir()
	check(t, jar.Unpack(pt.Jar, unpacked))
	_, err = os.Stat(filepath.Join(unpacked, "bolt.py"))
	check(t, err)
	check(t, pt.Close())
}

func TestFailuresNameTheirCauseAndLeaveNoFiles(t *testing.T) {
	const idle = "package main\nfunc main() {}"
	for want, c := range map[string]struct{ pkg, platform string }{
		"undefined: missing":          {module(t, "package main\nfunc main() { missing() }"), LocalPlatform},
		"is not one main package":     {module(t, "package library"), LocalPlatform},
		"without calling worker.Main": {module(t, idle), LocalPlatform},
		"panic: no input":             {module(t, "package main\nfunc main() { panic(`no input`) }"), LocalPlatform},
		"write it like linux/amd64":   {module(t, idle), "linux"},
		"is a file":                   {filepath.Join(module(t, idle), "main.go"), LocalPlatform},
		"cannot find the Go package":  {"./absent", LocalPlatform},
	} {
		tempDir := t.TempDir()
		t.Setenv("TMPDIR", tempDir)
		var output strings.Builder
		_, err := Program{Package: c.pkg, Output: &output}.Build(t.Context(), []string{c.platform})
		if err == nil || !strings.Contains(output.String()+err.Error(), want) {
			t.Errorf("got %v after %q, want %q", err, output.String(), want)
		}
		if left, _ := os.ReadDir(tempDir); len(left) > 0 {
			t.Errorf("%s: %v is left", want, left)
		}
	}
}

func TestAnEndedContextIsTheError(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	sleep, err := exec.LookPath("sleep")
	check(t, err)
	_, err = Program{Package: sleep, Args: []string{"600"}}.PackExecutable(ctx, t.TempDir())
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}
