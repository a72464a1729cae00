package integration

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

// An operator types into a shell that has only a link named storm, in an installation's bin/.
type operator struct {
	*testing.T
	home string
}

func newOperator(t *testing.T, gale, yaml string) operator {
	o := operator{t, t.TempDir()}
	fixture.WriteFile(t, filepath.Join(o.home, "conf", "storm.yaml"), yaml)
	fixture.Check(t, os.Mkdir(filepath.Join(o.home, "bin"), 0o700))
	fixture.Check(t, os.Symlink(gale, filepath.Join(o.home, "bin", "storm")))
	return o
}

func (o operator) command(line string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", line)
	cmd.Dir, cmd.Env = o.TempDir(), []string{"PATH=" + filepath.Join(o.home, "bin") + ":" + os.Getenv("PATH"), "HOME=" + o.home, "GORACE=" + os.Getenv("GORACE")}
	return cmd
}

// types runs a line that must succeed, and whose output must match.
func (o operator) types(line string, patterns ...string) string {
	o.Helper()
	out := fixture.Run(o.T, o.command(line))
	wantMatch(o.T, out, patterns...)
	return out
}

func (o operator) failsWith(line, pattern string) {
	o.Helper()
	out, err := fixture.Try(o.T, o.command(line))
	wantMatch(o.T, out, pattern)
	if err == nil {
		o.Errorf("%s succeeded", line)
	}
}

// untilFile waits until a file that the glob finds matches, and returns its name.
func untilFile(t *testing.T, glob, pattern string) (name string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	fixture.Until(t, glob+" matches "+pattern, func() bool {
		files, _ := filepath.Glob(glob)
		return slices.ContainsFunc(files, func(file string) bool {
			text, _ := os.ReadFile(file)
			name = file
			return re.Match(text)
		})
	})
	return name
}

func TestOperatorsVerbs(t *testing.T) {
	classes := fixture.Storm(t)
	withCluster(t, func(c *testCluster) {
		o := newOperator(t, c.gale, stormYAML)
		logs := filepath.Join(c.dir, "logs", "workers-artifacts", "probe-*", "*") + "/"
		stock := func(class string, args ...string) string {
			return fixture.Run(t, classes.With(c.dir).Command(append([]string{"org.apache.storm.command." + class}, args...)...))
		}

		o.types("printf first | storm blobstore create words -a o::rwa -r 1", "Successfully created words")
		c.run("submit", "./integration/internal/probe", "probe", "-c", `topology.blobstore.map={"words": {"localname": "words.txt"}}`,
			"-c", "topology.worker.childopts=-Xmx200m -XX:+UseG1GC", "-c", "topology.eventlogger.executors=1")
		untilFile(t, logs+"worker.log.out", `words=first credentials=map\[\] limit=209715200`)
		pids := c.workers("supervisor")

		o.types("printf second > f; storm blobstore update -f f words && storm blobstore cat words -f g && cmp f g")
		untilFile(t, logs+"worker.log.out", "words=second")
		o.types("storm blobstore set-acl -s u:ann:rw,o::r words", `to \[u:ann:rw-, o::r--\]`)
		if line := strings.TrimSpace(o.types("storm blobstore list words")); !strings.Contains(stock("Blobstore", "list"), line+"\n") {
			t.Errorf("Storm does not list %q", line)
		}
		o.types("storm blobstore replication --read words --json", "^1\n$")
		o.types("echo x | storm blobstore create spare; storm blobstore delete spare; storm blobstore list spare", "deleted spare\nspare NOT FOUND")
		o.types("echo kept > f; storm blobstore cat spare -f f; cat f", "spare.*\nkept\n$")

		o.types("echo 'token: 1' > f; storm upload-credentials probe -f f user ann", "Uploaded new creds to topology: probe")
		untilFile(t, logs+"worker.log.out", `credentials=map\[token:1 user:ann\]`)
		o.failsWith("storm upload-credentials probe -e", "no credentials")

		if text, _ := os.ReadFile(untilFile(t, logs+"worker.log", "JVM.*UseG1GC")); strings.Contains(string(text), "DEBUG") {
			t.Errorf("the log is too detailed:\n%s", text)
		}
		o.types("storm set_log_level probe -l ROOT=error -l clock=DEBUG:600")
		untilFile(t, logs+"worker.log", "level=DEBUG msg=tick component=clock")
		o.types("storm set_log_level probe -r ROOT -r clock")

		o.types("storm debug probe -m clock -p 100")
		untilFile(t, logs+"events.log", `(?m)^\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4},clock,\d+,\d+,\[\d+, two\\nlines\]$`)
		o.types("storm debug probe -p 0 -m clock && storm profile probe heap && storm profile probe stacks && storm profile probe cpu --seconds 5")
		untilFile(t, logs+"jstack-*.txt", `main\.\(\*clock\)\.Next|task\.\(\*Task\)`)
		for glob, kind := range map[string]string{"heap-*.pprof": "inuse_space", "recording-*.pprof": "cpu"} {
			o.types("gzip -dc < "+untilFile(t, logs+glob, "."), kind, "runtime")
		}

		listing := o.types("storm monitor probe")
		lines := func(text string) []string {
			return slices.Sorted(strings.Lines(text[max(0, strings.Index(text, "Available")):]))
		}
		if theirs := stock("Monitor", "probe"); !slices.Equal(lines(listing), lines(theirs)) {
			t.Errorf("got\n%s\nand Storm prints\n%s", listing, theirs)
		}
		monitor := fixture.Start(t, "monitor", o.command("exec storm monitor probe -m clock -i 1"))
		monitor.UntilPrinted(`^topology\tcomponent\tparallelism\tstream\ttime-diff ms\temitted\tthroughput \(Kt/s\)\n(?s:.*)probe\tclock\t1\tdefault\t\d{3,}\t[1-9]\d*\t0\.\d+\n`)
		monitor.Kill()
		o.failsWith("storm monitor probe -m clock -s other", `stream: other not found; there are \[default\]`)
		o.types("storm get-errors probe", `^\{"Comp-Errors":\{\},"Topology Name":"probe"\}\n$`)

		id := regexp.MustCompile(`probe-\d+-\d+`).FindString(o.types("storm list --json"))
		o.types("storm admin creds "+id, "^"+id+":\n\ttoken\n\tuser\n$")
		o.types("storm admin print_topo "+id, `"spouts": \{\s+"clock"`)
		o.types("storm admin print_super --json", `"hostname":"localhost","meta":\[6700,6701\]`, `"server_port":6628`)
		o.types("storm admin print_assignment", id+":\n", `"executor_node_port"`)
		o.types(fmt.Sprintf("storm heartbeats get /workerbeats/%s/$(storm heartbeats list /workerbeats/%[1]s)", id), `"storm_id": "probe-`, `":all-time"`)
		o.types(`mkdir res; echo x > res/a; storm shell res echo -n`, `^localhost 6627 \S+\.jar$`)
		if out, err := fixture.Try(t, o.command(`mkdir res; storm shell res bash -c=a=b -- -c 'exit 7'`)); fmt.Sprint(err) != "exit status 7" {
			t.Errorf("got %v: %s", err, out)
		}

		for line, want := range map[string]string{
			"storm ki": "kill kill_workers", "storm kill -w 0 p": "probe", "storm blobstore cat w": "words", "storm drain ''": "localhost",
			"storm monitor probe --co": "--component --config", "storm list -c nimbus.se": "nimbus.seeds", "storm profile probe h": "heap",
		} {
			o.types(`source <(storm completion bash); complete -p storm >&-; COMP_WORDS=(`+line+`); COMP_CWORD=$((${#COMP_WORDS[@]}-1)); `+
				`_gale_complete; echo "${COMPREPLY[*]}"`, "(?m)^"+want+"\n$")
		}
		if now := c.workers("supervisor"); len(pids) != 1 || !slices.Equal(pids, now) {
			t.Errorf("the workers were %v, and are %v", pids, now)
		}

		for i := range 2 {
			o.types(fmt.Sprintf("storm kill_workers -c storm.local.dir=%s/supervisor%d", c.dir, i), "Stopped workers: [01]")
		}
		untilFile(t, logs+"worker.log.out", `(?s)user:ann.*words=second credentials=map\[token:1 user:ann\]`)

		// With its blobs lost, only this topology is removed.
		o.types("storm admin remove_corrupt_topologies", "^$")
		c.nimbus.Signal(os.Interrupt)
		fixture.Check(t, c.nimbus.Wait())
		fixture.Check(t, os.RemoveAll(filepath.Join(c.dir, "nimbus", "blobs")))
		c.startNimbus()
		c.untilSupervisors(2)
		o.types("storm admin remove_corrupt_topologies", "Killed topology: probe")
		c.untilCleared()
	})
}

// Storm's own defaults.yaml is a storm.yaml that sets nearly every key.
func TestStormsDefaultsAreUnderstood(t *testing.T) {
	jars, _ := filepath.Glob(strings.TrimSuffix(fixture.Storm(t).ClassPath, "*") + "storm-client-*.jar")
	jar, err := zip.OpenReader(append(jars, "storm-client.jar")[0])
	fixture.Check(t, err)
	defer jar.Close()
	defaults, err := fs.ReadFile(jar, "defaults.yaml")
	fixture.Check(t, err)
	file := fixture.WriteFile(t, filepath.Join(t.TempDir(), "defaults.yaml"), string(defaults))

	findings, err := conf.ClassifyKeys(conf.Sources{File: file, Client: true})
	if err != nil || len(findings) < 200 {
		t.Fatalf("got %d findings, %v", len(findings), err)
	}
	theirs, err := conf.Load(conf.Sources{File: file, Client: true})
	fixture.Check(t, err)
	ours, err := conf.Load(conf.Sources{File: os.DevNull, Client: true})
	fixture.Check(t, err)
	for _, f := range findings {
		if f.Status == conf.Misspelt || f.Status == conf.Refused || strings.Contains(f.Note, "does not know") {
			t.Errorf("%+v", f)
		}
		want, _ := json.Marshal(theirs[f.Key])
		if got, _ := json.Marshal(ours[f.Key]); ours[f.Key] != nil && theirs[f.Key] != nil && string(got) != string(want) {
			t.Errorf("the default of %s is %s, and Storm's is %s", f.Key, got, want)
		}
	}
}
