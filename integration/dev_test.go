package integration

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// freshClone copies the repository without what git and builds keep in it.
func freshClone(t *testing.T) string {
	root, clone := fixture.Root(t), filepath.Join(t.TempDir(), "a clone")
	fixture.Check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && path != "." && (path == "bin" || path == "dist" || path[0] == '.'):
			return fs.SkipDir
		case d.Type().IsRegular():
			text, err := os.ReadFile(filepath.Join(root, path))
			fixture.WriteFile(t, filepath.Join(clone, path), string(text))
			return err
		}
		return nil
	}))
	return clone
}

// startInTerminal starts cmd as a shell would: in a process group, all of which gets a Ctrl-C.
func startInTerminal(t *testing.T, cmd *exec.Cmd) (p *fixture.Process, ctrlC func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p = fixture.Start(t, cmd.String(), cmd)
	return p, func() {
		t.Helper()
		fixture.Check(t, syscall.Kill(-p.Pid(), syscall.SIGINT))
		_ = p.Wait() // make ends by the signal.
		for _, left := range fixture.Processes(t) {
			t.Errorf("Ctrl-C left %q behind", left.Args)
		}
	}
}

func TestMakeRunWithOnlyGo(t *testing.T) {
	fixture.Slow(t, "test-extended")
	fixture.Need(t, "make")
	fixture.ShippedGale(t) // These fetch the modules.
	fixture.Build(t, wordcount)
	fixture.Sandbox(t, func() {
		clone := freshClone(t)
		goroot := strings.TrimSpace(fixture.Run(t, exec.Command("go", "env", "GOROOT")))
		inClone := func(program string, args ...string) *exec.Cmd {
			cmd := exec.Command(program, args...)
			cmd.Dir, cmd.Env = clone, append(os.Environ(), "PATH="+filepath.Join(goroot, "bin"), "STORM_CONF_DIR=", "MAKEFLAGS=", "TEXT=")
			return cmd
		}
		// The columns are tasks, emitted, its rate, executed, its rate, and acked.
		const counting = `(?m)^\s*count( +\d+){3} +[1-9]\d* +\d+ +[1-9]`

		// On a busy machine the compiler alone would exceed the timeout of a wait.
		if out, err := inClone("make", "build").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		fixture.Check(t, os.RemoveAll(filepath.Join(clone, "bin")))
		run, ctrlC := startInTerminal(t, inClone("make", "run"))
		run.UntilPrinted(counting)
		ctrlC()

		dev, ctrlC := startInTerminal(t, inClone("bin/gale", "dev"))
		dev.UntilPrinted("Nimbus is ready")
		empty := fixture.WriteFile(t, filepath.Join(t.TempDir(), "storm.yaml"), "")
		wantMatch(t, fixture.Run(t, inClone("bin/gale", "list", "--config", empty)), `wordcount +ACTIVE +\d+ +2 `)
		dev.Until("both workers run again", func() bool { return len(fixture.Processes(t)) == 3 })
		ctrlC()

		fixture.WriteFile(t, filepath.Join(clone, "it's $my text"), strings.Repeat("sesquipedalian\n", 1234))
		run, ctrlC = startInTerminal(t, inClone("make", "run", "TEXT=it's $my text"))
		run.UntilPrinted(`(?m)^\s*count( +\d+){3} +1234 `)
		ctrlC()
	})
}
