package integration

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %s in:\n%s", pattern, text)
		}
	}
}

// stormPyScripts returns a directory with the test's components and Storm's storm.py.
func stormPyScripts(t testing.TB) string {
	dir := t.TempDir()
	fixture.Check(t, os.CopyFS(dir, os.DirFS("testdata/stormpy")))
	fixture.WriteFile(t, filepath.Join(dir, "storm.py"), fixture.StormPy(t))
	return dir
}

// jarOfScripts makes a jar as Maven or Leiningen would, with dir as its resources.
func jarOfScripts(t *testing.T, dir string) string {
	top := t.TempDir()
	fixture.Check(t, os.CopyFS(filepath.Join(top, "resources"), os.DirFS(dir)))
	f, err := os.Create(filepath.Join(t.TempDir(), "topology.jar"))
	fixture.Check(t, err)
	w := zip.NewWriter(f)
	fixture.Check(t, errors.Join(w.AddFS(os.DirFS(top)), w.Close(), f.Close()))
	return f.Name()
}

func TestStormsOwnClasses(t *testing.T) {
	classes, python, scripts := fixture.Storm(t), filepath.Join(fixture.Streamparse(t), "python"), stormPyScripts(t)
	withCluster(t, func(c *testCluster) {
		java := classes.Compile(t, "testdata/clients/SubmitWordCount.java", "testdata/clients/ReadClusterState.java").With(c.dir)
		out, jar := t.TempDir(), "-Dstorm.jar="+jarOfScripts(t, scripts)
		verb := func(class string, args ...string) string {
			return fixture.Run(t, java.Command(append([]string{"org.apache.storm.command." + class}, args...)...))
		}
		untilSpoutHears := func(pattern string) {
			t.Helper()
			re := regexp.MustCompile(pattern)
			fixture.Until(t, "the spout's journal matches "+pattern, func() bool {
				journal, _ := os.ReadFile(filepath.Join(out, "spout"))
				return re.MatchString(strings.ReplaceAll(string(journal), "\n", " "))
			})
		}

		refusal, err := fixture.Try(t, java.Command(jar, "SubmitWordCount", "in-java"))
		if err == nil {
			t.Error("a topology of Java code was accepted")
		}
		wantMatch(t, refusal, `InvalidTopologyException.*words.*Java`)

		fixture.Run(t, java.Command(jar, "SubmitWordCount", "words", python, out))
		untilSpoutHears(`^activate ack `)
		if counts, _ := readCounts(t, out); len(counts) != 4 || counts["风暴"] == 0 {
			t.Errorf("after the first ack the counts are %v", counts)
		}
		// Six tasks: the spout, split, two of count, and two ackers.
		wantMatch(t, verb("ListTopologies"), `words +ACTIVE +6 +2 `)

		var facts string
		fixture.Until(t, "Storm reads acks and an error from ZooKeeper", func() bool {
			facts = fixture.Run(t, java.Command("ReadClusterState"))
			return strings.Contains(facts, "fact: error") && !strings.Contains(facts, "fact: acked 0")
		})
		wantMatch(t, facts, `fact: nimbus localhost 6627`, `fact: leader localhost 6627`,
			`fact: supervisor localhost \[6700, 6701\]`, `fact: supervisor localhost \[6710, 6711\]`,
			`fact: topology words ACTIVE`, `fact: assignment 2 workers 6 executors`, `fact: error count an error for the record`,
			`fact: blob words-\S+-stormjar.jar \[localhost:6627`, `fact: blob words-\S+-stormcode.ser`, `fact: blob words-\S+-stormconf.ser`)

		verb("Deactivate", "words")
		c.untilSummary("words", "INACTIVE", 2)
		untilSpoutHears(` deactivate (ack )*$`)
		verb("Activate", "words")
		untilSpoutHears(` deactivate (ack )*activate ack `)

		verb("Rebalance", "words", "-w", "0", "-n", "3")
		c.untilSummary("words", "ACTIVE", 3)
		fixture.Until(t, "three workers run", func() bool { return len(c.workers("supervisor")) == 3 })
		fixture.Check(t, os.Remove(filepath.Join(out, "spout")))
		untilSpoutHears(`(ack ){50}`)

		verb("KillTopology", "words", "-w", "0")
		c.untilCleared()
		wantMatch(t, verb("ListTopologies"), "No topologies running")
	})
}

func TestStreamparseWithoutAJVM(t *testing.T) {
	gale, venv := fixture.Gale(t), fixture.Streamparse(t)
	fixture.Sandbox(t, func() {
		project, out, state := t.TempDir(), t.TempDir(), t.TempDir()
		t.Cleanup(func() { logWorkersIfFailed(t, state) })
		fixture.Check(t, os.CopyFS(project, os.DirFS("testdata/streamparse")))
		command := func(program string, args ...string) *exec.Cmd {
			cmd := exec.Command(program, args...)
			// In a sandbox the user is root, which sparse takes only with LEIN_ROOT.
			cmd.Dir, cmd.Env = project, []string{"PATH=" + venv, "HOME=" + project, "LEIN_ROOT=1"}
			return cmd
		}
		sparse := func(args ...string) string { return fixture.Run(t, command(filepath.Join(venv, "sparse"), args...)) }

		dev := fixture.Start(t, "gale dev", command(gale, "dev", "--dir", state))
		dev.UntilPrinted("Nimbus is ready")
		sparse("submit", "-n", "wordcount", "-j", jarOfScripts(t, filepath.Join(project, "src")), "-o", "test.dir="+out, "--workers", "2")
		untilExists(t, filepath.Join(out, "done"))
		checkCounts(t, out, map[string]int{"the": 1000, "风暴": 500, "and": 500, "gale": 500})
		// The table wraps its cells. After the name come the tasks, executors, workers and uptime.
		wantMatch(t, sparse("list"), `\| word\w* +\| 5 +\| 5 +\| 2 +\| \d+ +\| ACTI`)

		sparse("kill", "-n", "wordcount", "--wait", "0")
		dev.Until("it alone is left", func() bool { return len(fixture.Processes(t)) == 1 })
		wantMatch(t, sparse("list"), "No topologies found")
	})
}

func TestGalesOwnClient(t *testing.T) {
	fixture.Build(t, wordcount)
	python := filepath.Join(fixture.Streamparse(t), "python")
	withCluster(t, func(c *testCluster) {
		text, want := writeText(t, 100_000)
		out := t.TempDir()
		submit := c.cli("submit", wordcount, "words", "-out", out, text)
		submit.Path, submit.Env = python, append(submit.Env, "TERM=xterm")
		submit.Args = append([]string{python, "-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)"}, submit.Args...)
		wantMatch(t, fixture.Run(t, submit), `\d+% `, "Submitted topology: words")
		c.untilWorkerOnEach()
		c.untilCounted("words", out)
		checkCounts(t, out, want)

		wantMatch(t, c.run("list"), `words +ACTIVE +\d+ +2 `)
		c.run("deactivate", "words")
		wantMatch(t, c.run("list"), `words +INACTIVE `)
		c.run("activate", "words")
		c.run("rebalance", "words", "-w", "0", "-n", "1", "-e", "count=1")
		c.untilSummary("words", "ACTIVE", 1)
		c.run("kill", "words", "-w", "0")
		c.untilCleared()
		wantMatch(t, c.run("list"), "No topologies running")

		refusal, err := fixture.Try(t, c.cli("kill", "words"))
		if err == nil || !strings.Contains(refusal, "words") {
			t.Errorf("a second kill: %v, %s", err, refusal)
		}

		// streamparse runs "storm version", and parses what it prints.
		bin := t.TempDir()
		fixture.Check(t, os.Symlink(c.gale, filepath.Join(bin, "storm")))
		check := exec.Command(python, "-c", "from streamparse.util import local_storm_version as v; print('parsed', v())")
		check.Env = []string{"PATH=" + bin}
		wantMatch(t, fixture.Run(t, check), `parsed 2\.8\.\d`)
	})
}
