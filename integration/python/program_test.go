package python

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func galeIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	fixture.Need(t, "python3")
	cmd := exec.Command(fixture.Gale(t), append([]string{"--config", fixture.WriteFile(t, filepath.Join(t.TempDir(), "storm.yaml"), "")}, args...)...)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no match of %q in:\n%s", pattern, text)
	}
}

func TestPackageUnderPytest(t *testing.T) {
	t.Parallel()
	pytest := exec.Command(filepath.Join(fixture.Python(t, "pytest", "pytest==8.4.2\n"), "python"), "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider",
		"testdata/unit", "../../cmd/gale/internal/starter/python")
	pytest.Env = append(pytest.Environ(), "PYTHONPATH="+filepath.Join(fixture.Root(t), "internal/python/path"))
	wantMatch(t, fixture.Run(t, pytest), `\d\d passed in`)
}

func TestEveryKindOfComponentIsExactThroughFaults(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := fixture.Run(t, galeIn(t, "testdata", "local", "pipeline.py", dir))
	wantMatch(t, log, `a batch has several tuples`)
	wantMatch(t, log, `WARN all calls were running at once component=fetch`)
	var rows []string
	fixture.Check(t, filepath.WalkDir(filepath.Join(dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".json") {
			text, _ := os.ReadFile(path)
			rows = append(rows, strings.Fields(string(text))...)
		}
		return err
	}))
	slices.Sort(rows)
	want := `[{"rest":0,"count":1000,"total":2997000} {"rest":1,"count":1000,"total":3001000} {"rest":2,"count":1000,"total":2999000}]`
	if got := fmt.Sprint(rows); got != want {
		t.Errorf("the sink has %s after:\n%s", got, log)
	}
	for _, fault := range []string{"spout", "double", "fetch"} {
		_, err := os.Stat(filepath.Join(dir, fault))
		fixture.Check(t, err)
	}
}

const oneLine = `import gale
class Line(gale.Spout):
    def next(self, out):
        out.emit("wind")
        raise gale.EndOfInput
t = gale.Topology()
line = t.spout("line", Line(), emits=["word"])
`

func TestErrorsReadAsPythons(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "app.py"), oneLine+"def pair(tup, out):\n    out.emit(1, 2)\nt.bolt('pair', pair, line.shuffle(), emits=['n'])\ngale.main(t)")
	log, _ := fixture.Try(t, galeIn(t, dir, "local", "app.py"))
	wantMatch(t, log, `ValueError: the stream 'default' has the fields \['n'\], but the emit has 2 values: \(1, 2\) \(at app.py:9, for Tuple\(word='wind'\)\)`)
	wantMatch(t, log, `app.py\\?", line 9, in pair`)
	if strings.Contains(log, "goroutine") || strings.Contains(log, "_collectors.py") {
		t.Errorf("the error shows gale's own code:\n%s", log)
	}
}

func TestReplayableSpoutLosesNoTupleWithoutState(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "app.py"), strings.Replace(oneLine, "gale.Spout):", `gale.ReplayableSpout):
    def positions(self): return {}
    def resume(self, positions): pass`, 1)+`import logging
logging.basicConfig(level=logging.INFO)
calls = iter([0, 1])
t.bolt("flaky", lambda tup, out: logging.warning("passed %s", 1 / next(calls)), line.shuffle())
gale.main(t)`)
	wantMatch(t, fixture.Run(t, galeIn(t, dir, "local", "app.py")), `(?s)ZeroDivisionError.* WARN passed 1.0`)
}

func TestFaultyProgramsAreRefusedAtThePack(t *testing.T) {
	t.Parallel()
	for tail, want := range map[string]string{
		"": `must call gale.main`,
		"t.bolt('b', print, line.fields('wrod'))\ngale.main(t)": `"wrod"`,
		"from datetime import timedelta as d\nt.bolt('b', gale.Windowed(gale.EventTime.tumbling(d(1)), emit=print), line.shuffle())\ngale.main(t)": `no watermarks reach it; pass watermarks=`,
		"from gale.connectors import kafka\nt.bolt('b', kafka.Sink(topic='t'), line.shuffle())\ngale.main(t)":                                      `connector "b".*brokers`,
	} {
		dir := t.TempDir()
		fixture.WriteFile(t, filepath.Join(dir, "app.py"), oneLine+tail)
		out, err := fixture.Try(t, galeIn(t, dir, "pack", "app.py", "app.jar"))
		wantMatch(t, fmt.Sprint(out, err), want)
	}
}

func TestOnlyTheProgramsOwnFilesArePacked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"app.py":    "import sys, secrets\nsys.path.insert(0, 'lib')\nimport viapath\nassert sys.argv[1:] == ['--token', 'hunter2']\ndef later():\n    import helper\n" + oneLine + "gale.main(t)",
		"helper.py": "from shop import rules", "shop/__init__.py": "", "shop/rules.py": "", "shop/rules.json": "", "shop/.env": "",
		"lib/viapath.py": "", "requirements.txt": "", "resources/model.bin": "", "other.py": "", "id_rsa": "", "secrets/key": "", ".venv/lib.py": "",
	} {
		fixture.WriteFile(t, filepath.Join(dir, name), text)
	}
	fixture.Run(t, galeIn(t, dir, "pack", "app.py", "app.jar", "--token", "hunter2"))
	jar, err := zip.OpenReader(filepath.Join(dir, "app.jar"))
	fixture.Check(t, err)
	defer jar.Close()
	var names []string
	for _, f := range jar.File {
		names = append(names, strings.TrimPrefix(f.Name, "resources/"))
	}
	if got := fmt.Sprint(names); got != "[gale-topology/topology.json app.py helper.py lib/viapath.py requirements.txt resources/model.bin shop/__init__.py shop/rules.json shop/rules.py]" {
		t.Errorf("the jar has %s", got)
	}
	// The arguments reach the tasks, and no command or configuration shows them.
	if log := fixture.Run(t, galeIn(t, dir, "local", "--trace", "app.jar")); strings.Contains(log, "hunter2") || !strings.Contains(log, `"wind"`) {
		t.Errorf("the jar's run has logged:\n%s", log)
	}
}

func TestStarterUnderDevWithADumpAndAFlameGraph(t *testing.T) {
	fixture.Gale(t)
	fixture.Sandbox(t, func() {
		dir := filepath.Join(t.TempDir(), "my words")
		fixture.Run(t, galeIn(t, "/", "new", "--language", "python", dir))
		app := filepath.Join(dir, "app.py")
		text, err := os.ReadFile(app)
		fixture.Check(t, err)
		fixture.WriteFile(t, app, strings.Replace(string(text), "    for word in", "    sum(range(10**6))\n    for word in", 1))
		dev := fixture.Start(t, "gale dev", galeIn(t, dir, "dev", "app.py"))
		dev.Until("a checkpoint has the counts", func() bool {
			dump, _ := fixture.Try(t, galeIn(t, dir, "state", "dump", "app", "count"))
			return regexp.MustCompile(`"state":"counts","key":\["wind"\],"value":\d+`).MatchString(dump)
		})
		fixture.Run(t, galeIn(t, dir, "profile", "app", "cpu", "--seconds", "3"))
		dev.Until("the flame graph has the Python function", func() bool {
			response, err := http.Get("http://localhost:8080/ui/topology/app/flame")
			fixture.Check(t, err)
			defer response.Body.Close()
			graph, _ := io.ReadAll(response.Body)
			return strings.Contains(string(graph), `"name":"split (app.py)"`)
		})
		response, err := http.Get("http://localhost:8080/metrics")
		fixture.Check(t, err)
		defer response.Body.Close()
		metrics, _ := io.ReadAll(response.Body)
		wantMatch(t, string(metrics), `(?m)^gale_\w*acked_total\{[^}]*component="count"[^}]*\} [1-9]`)
		dev.Signal(syscall.SIGINT)
		fixture.Check(t, dev.Wait())
	})
}
