package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// A stockClient is a JVM that runs the command classes of one line of Storm.
type stockClient struct {
	t       *testing.T
	version string
	jvm     *fixture.Process
	input   io.Writer
	runs    int
}

func (c *stockClient) since(version string) bool {
	return slices.Index(fixture.StormLines, c.version) >= slices.Index(fixture.StormLines, version)
}

// inDialect renames Storm's packages for the lines before 1.0.
func (c *stockClient) inDialect(text string) string {
	if c.since("1.2.4") {
		return text
	}
	return strings.ReplaceAll(text, "org.apache.storm", "backtype.storm")
}

func startStockClient(t *testing.T, version string, classes fixture.Java, confDir string, options ...string) *stockClient {
	c := &stockClient{t: t, version: version}
	source, err := os.ReadFile("testdata/clients/SubmitWordCount.java")
	fixture.Check(t, err)
	submitter := fixture.WriteFile(t, filepath.Join(t.TempDir(), "SubmitWordCount.java"), c.inDialect(string(source)))
	options = append(options, "-Dlog4j.configurationFile=testdata/clients/log4j2.xml", "Verbs")
	cmd := classes.Compile(t, submitter, "testdata/clients/Verbs.java").With(confDir).Command(options...)
	c.input, err = cmd.StdinPipe()
	fixture.Check(t, err)
	c.jvm = fixture.Start(t, "the client of "+version, cmd)
	return c
}

// commandClasses gives, by verb, the class up to 1.x and that of 2.x.
var commandClasses = map[string][2]string{
	"activate": {"activate", "Activate"}, "admin": {"", "AdminCommands"}, "blobstore": {"blobstore", "Blobstore"},
	"deactivate": {"deactivate", "Deactivate"}, "get-errors": {"get_errors", "GetErrors"}, "heartbeats": {"", "Heartbeats"},
	"kill": {"kill_topology", "KillTopology"}, "list": {"list", "ListTopologies"}, "monitor": {"monitor", "Monitor"},
	"rebalance": {"rebalance", "Rebalance"}, "set_log_level": {"set_log_level", "SetLogLevel"},
	"shell": {"shell_submission", "ShellSubmission"}, "upload-credentials": {"upload_credentials", "UploadCredentials"},
}

// run starts a verb, and waits until it has printed a match of pattern and, if outcome is set, has ended so.
func (c *stockClient) run(words []string, outcome, pattern string) {
	c.t.Helper()
	class := "SubmitWordCount"
	if names, ok := commandClasses[words[0]]; ok && c.since("2.4.0") {
		class = "org.apache.storm.command." + names[1]
	} else if ok {
		class = c.inDialect("org.apache.storm.command." + names[0])
	}
	c.runs++
	label, before := fmt.Sprint("run-", c.runs), len(c.jvm.Output())
	_, err := fmt.Fprintln(c.input, strings.Join(append([]string{label, class}, words[1:]...), "\t"))
	fixture.Check(c.t, err)
	ended, printed := regexp.MustCompile(`\n`+label+` (\w+)\n`), regexp.MustCompile(pattern)
	c.jvm.Until(fmt.Sprint(words, " is done"), func() bool {
		out := c.jvm.Output()[before:]
		end := ended.FindStringSubmatch(out)
		if end != nil && (outcome != "" && end[1] != outcome || !printed.MatchString(out)) {
			c.t.Fatalf("%q %s, want %q and a match of %q:\n%s", words, end[1], outcome, pattern, out)
		}
		return end != nil || outcome == "" && printed.MatchString(out)
	})
}

// ask makes a call to Nimbus that must succeed.
func ask[A, R any](c *testCluster, m thrift.Method[A, R], args A) R {
	c.t.Helper()
	result, err := m.Call(c.t.Context(), c.client, args)
	fixture.Check(c.t, err)
	return result
}

// work returns what the supervisors are told of the only topology.
func (c *testCluster) work() (work gale.TopologyWork) {
	for _, s := range ask(c, storm.GetClusterInfo, thrift.Void{}).Supervisors {
		for _, work = range ask(c, gale.AwaitWork, gale.AwaitWorkArgs{Node: s.SupervisorID}).Topologies {
			return work
		}
	}
	return work
}

// within returns the cluster as a subtest sees it.
func (c testCluster) within(t *testing.T) *testCluster {
	c.t = t
	return &c
}

func TestEveryClientLine(t *testing.T) {
	lines := map[string]fixture.Java{}
	for _, version := range fixture.StormLines {
		lines[version] = fixture.StormLine(t, version)
	}
	python, scripts := filepath.Join(fixture.Streamparse(t), "python"), stormPyScripts(t)
	withCluster(t, func(c *testCluster) {
		jar := jarOfScripts(t, scripts)
		for _, version := range fixture.StormLines {
			if !t.Run(version, func(t *testing.T) { runEveryVerb(c.within(t), version, lines[version], jar, python) }) {
				return
			}
		}
	})
}

func runEveryVerb(c *testCluster, version string, classes fixture.Java, jar, python string) {
	t, dir := c.t, c.t.TempDir()
	file := func(name, text string) string { return fixture.WriteFile(t, filepath.Join(dir, name), text) }
	content := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	client := startStockClient(t, version, classes, c.dir, "-Dstorm.jar="+jar, "-Dstorm.dependency.jars="+file("library.jar", "classes"))
	submit := []string{"jar", "words", python, dir}
	if client.since("1.2.4") {
		submit = append(submit, "model")
	}
	has := func(status string, workers int32) func() bool {
		return func() bool {
			s := ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: "words"})
			return s.Status == status && s.NumWorkers == workers
		}
	}
	reported := func() bool {
		info := ask(c, storm.GetTopologyInfoByName, storm.NameArgs{Name: "words"})
		return len(info.Errors["count"]) > 0 && !slices.ContainsFunc(info.Executors, func(e storm.ExecutorSummary) bool {
			return e.ComponentID == "sentences" && (e.Stats == nil || e.Stats.Emitted[storm.AllTime]["default"] == 0)
		})
	}
	blobs := func() []string {
		keys, err := c.client.BlobKeys(t.Context())
		fixture.Check(t, err)
		return keys
	}
	uploaded := func() bool {
		words := strings.Fields(content("shell.out"))
		sent, _ := os.ReadFile(words[len(words)-1])
		return words[0] == "localhost" && words[1] == "6627" && string(sent) == "a jar"
	}
	const all, succeeds, fails, goesOn = "0.9.7", "succeeded", "failed", ""
	words := strings.Fields
	for _, step := range []struct {
		since            string
		command          []string
		outcome, pattern string
		effect           func() bool
	}{
		{all, words("list"), succeeds, "No topologies running", nil},
		{"1.2.4", submit, fails, `model`, nil},
		{"1.2.4", words("blobstore create model -a u:bob:rw- -f " + file("first", "old")), succeeds, "", nil},
		{"1.2.4", words("blobstore create model -f " + file("first", "old")), fails, "KeyAlreadyExistsException", nil},
		{"1.2.4", words("blobstore list"), succeeds, `model \d+ .*u:bob:rw-`, nil},
		{"1.2.4", words("blobstore set-acl model -s u:eve:r--"), succeeds, "", nil},
		{"1.2.4", words("blobstore list model"), succeeds, `model \d+ .*u:eve:r--`, nil},
		{"1.2.4", words("blobstore replication --read model"), succeeds, "replication factor 1", nil},
		{"1.2.4", words("blobstore replication --update --replication-factor 2 model"), succeeds, "set to 1", nil},
		{all, submit, succeeds, "", reported},
		{all, submit, fails, "already exists|not allowed", nil},
		{all, words("list"), succeeds, `words +ACTIVE +6 +2 `, nil},
		{"1.2.4", words("blobstore update model -f " + file("second", "new")), succeeds, "", func() bool {
			files := c.work().Files
			return len(files) == 2 && files[0].Dependency && files[1].Blob.Version == ask(c, storm.GetBlobMeta, storm.KeyArgs{Key: "model"}).Version
		}},
		{"1.2.4", words("blobstore cat model -f " + dir + "/copy"), succeeds, "", func() bool { return content("copy") == "new" }},
		{"1.2.4", words("blobstore delete model"), fails, "in use by the topology", nil},
		{"1.2.4", words("get-errors words"), succeeds, `"count":"an error for the record"`, nil},
		{"1.2.4", words("set_log_level words -l ROOT=WARN:600"), succeeds, "", func() bool { return c.work().LogLevels["ROOT"].TargetLogLevel == "WARN" }},
		{"1.2.4", words("set_log_level words -r ROOT"), succeeds, "", func() bool { return len(c.work().LogLevels) == 0 }},
		{"0.10.2", words("upload-credentials words token secret"), succeeds, "", func() bool { return c.work().Credentials["token"] == "secret" }},
		{"2.4.0", words("admin print_assignment"), succeeds, `words-\d+-\d+`, nil},
		{all, words("monitor words"), succeeds, `(?s)Available components.*sentences`, nil},
		{all, words("monitor words -m sentences -i 1000"), goesOn, `words\tsentences\t1\tdefault\t\d+\t[1-9]`, nil},
		{all, words("deactivate words"), succeeds, "", has("INACTIVE", 2)},
		{all, words("activate words"), succeeds, "", has("ACTIVE", 2)},
		{all, words("rebalance words -w 0 -e typo=1"), fails, "InvalidTopologyException", nil},
		{all, words("rebalance words -w 0 -n 1 -e count=1"), succeeds, "", has("ACTIVE", 1)},
		{all, words("shell " + file("shell.jar", "a jar") + " sh " + file("shell.sh", `echo "$@" > `+dir+"/shell.out")), succeeds, "", uploaded},
		{all, words("kill words -w 0"), succeeds, "", nil},
		{all, words("kill words"), fails, "NotAliveException", nil},
		{"1.2.4", words("blobstore delete model"), succeeds, "", func() bool { return len(blobs()) == 0 }},
		{"1.2.4", words("blobstore cat model"), fails, "KeyNotFoundException", nil},
		// This one ends the JVM. It reads ZooKeeper, which the library in 1.2.4 cannot reach on JDK 14 or later.
		{"2.4.0", words("heartbeats list /"), goesOn, "workerbeats", nil},
	} {
		if !client.since(step.since) {
			continue
		}
		client.run(step.command, step.outcome, step.pattern)
		if step.effect != nil {
			fixture.Until(t, fmt.Sprint(step.command, " has its effect"), step.effect)
		}
	}
	c.untilCleared()
}
