package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const selfSubmitPackage = "./integration/internal/selfsubmit"

func TestProgramsSubmitThemselvesAndJarsTakeArguments(t *testing.T) {
	program := fixture.Build(t, selfSubmitPackage)
	withCluster(t, func(c *testCluster) {
		file := filepath.Join(t.TempDir(), "the word")
		untilWritten := func(want string) {
			t.Helper()
			fixture.Until(t, "a worker has written "+want, func() bool {
				text, _ := os.ReadFile(file)
				return string(text) == want
			})
		}
		self := func(args ...string) *exec.Cmd {
			cmd := exec.Command(program, append([]string{file}, args...)...)
			cmd.Env = append(os.Environ(), "CONFIG="+filepath.Join(c.dir, "storm.yaml"))
			return cmd
		}
		fixture.Run(t, self("own"))
		untilWritten("own 7")
		for why, args := range map[string][]string{"already": {"own"}, "declares another topology": {"one", "other"}, "reserved": {"__x"}} {
			if out, err := self(args...).CombinedOutput(); err == nil || !strings.Contains(string(out), "Submit returned:") || !strings.Contains(string(out), why) {
				t.Errorf("%q: %v: %s", args, err, out)
			}
		}

		jar := filepath.Join(t.TempDir(), "one.jar")
		c.run("pack", selfSubmitPackage, jar, file, "staging")
		c.run("submit", jar, "as-packed", "-c", "topology.max.spout.pending=1")
		untilWritten("staging 1")
		c.run("submit", jar, "other", "--fresh", "-c", "topology.max.spout.pending=2", file, "production")
		untilWritten("production 2")
		file += " again"
		c.run("update", "other", jar, "--settle", "0", "--set", "topology.max.spout.pending=3", file, "production")
		untilWritten("production 3")

		// An update without arguments passes only if it leaves them as they are.
		c.run("update", "as-packed", jar, "--settle", "0")
		c.run("update", "as-packed", jar, "--settle", "0", file, "staging")
		untilWritten("staging 1")
		out, err := fixture.Try(t, c.command("update", "as-packed", jar))
		if want := fmt.Sprintf("runs with the arguments %q", []string{file, "staging"}); err == nil || !strings.Contains(out, want) {
			t.Errorf("an update without arguments: %v: %s", err, out)
		}
		file = strings.TrimSuffix(file, " again")
		c.run("update", "as-packed", jar, "--settle", "0", "--replace-args", "--set", "topology.max.spout.pending=4")
		untilWritten("staging 4")
	})
}
