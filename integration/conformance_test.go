package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
)

// library is a client of the multilang protocol. ROLE in its command is Spout or Bolt.
type library struct{ name, command, serializer string }

const jsonSerializer = "org.apache.storm.multilang.JsonSerializer"

// unbatched starts a command that is not offered the batched protocol.
const unbatched = "env, GALE_MULTILANG_BATCHED=, "

var (
	jsonLibraries = []library{
		{"storm-py", `"${bin}/python", with_storm.py, ROLE`, jsonSerializer},
		{"storm-js", "node, with_storm.js, ROLE", jsonSerializer},
		{"storm-rb", "ruby, with_storm.rb, ROLE", jsonSerializer},
		{"pystorm", unbatched + `"${bin}/python", with_pystorm.py, ROLE, json`, jsonSerializer},
	}
	// Storm has neither the batched protocol, nor a serializer for MessagePack.
	galeOnlyLibraries = []library{
		{"batched", `"${bin}/python", with_pystorm.py, ROLE, json`, jsonSerializer},
		{"batched-msgpack", `"${bin}/python", with_pystorm.py, ROLE, msgpack`, "msgpack"},
		{"msgpack", unbatched + `"${bin}/python", with_pystorm.py, ROLE, msgpack`, "msgpack"},
		{"pyleus", `"${bin}/python", with_pystorm.py, ROLE, pyleus`, "com.yelp.pyleus.serializer.MessagePackSerializer"},
	}
)

// These are the commands for each library's bolt, as JSON that Java reads the same in any locale.
const (
	portableOrders = `["echo", "\u98ce\u66b4 \"\n"], ["echo", "end"], ["echo", 9007199254740991], ["echo", {"k": [1.5, true, null]}],
		["tasks", 0], ["fail", 0], ["echo", "refused"], ["where", 0], ["log", "a warning"], ["error", "an error"]`
	// Each of these ends a worker of Storm 2.8.
	galeOnlyOrders = `["direct", "to one"], ["metric", 2.5], ["print", "a print"]`
)

// conformanceTools must be provisioned before the sandbox is entered.
type conformanceTools struct {
	jars fixture.Multilang
	bin  string
}

func provisionConformance(t *testing.T) conformanceTools {
	fixture.Need(t, "node", "ruby")
	return conformanceTools{fixture.StormMultilang(t), fixture.Streamparse(t)}
}

// suite is a directory with topology.yaml, its includes and its resources.
type suite struct {
	conformanceTools
	dir       string
	libraries []library
	orders    string
}

func (c conformanceTools) newSuite(t *testing.T, libraries []library, orders string, includes ...string) suite {
	s := suite{c, t.TempDir(), libraries, strings.Join(strings.Fields("["+orders+"]"), " ")}
	fixture.Check(t, os.CopyFS(s.dir, os.DirFS("testdata/conformance")))
	for _, language := range []string{"python", "javascript", "ruby"} {
		fixture.Unzip(t, c.jars.Path("multilang-"+language), "resources", s.dir)
	}
	template, err := os.ReadFile(filepath.Join(s.dir, "library.yaml"))
	fixture.Check(t, err)
	for _, l := range libraries {
		includes = append(includes, fixture.WriteFile(t, filepath.Join(s.dir, l.name+".yaml"), strings.NewReplacer(
			"LIBRARY", l.name, "SERIALIZER", l.serializer,
			"SPOUT", strings.Replace(l.command, "ROLE", "Spout", 1), "BOLT", strings.Replace(l.command, "ROLE", "Bolt", 1)).Replace(string(template))))
	}
	top := "includes:\n  - {resource: false, file: common.yaml}\n"
	for _, file := range includes {
		top += "  - file: " + file + "\n"
	}
	fixture.WriteFile(t, filepath.Join(s.dir, "topology.yaml"), top)
	t.Setenv("TEST_GREETING", "hello")
	return s
}

// journal is a directory with what each component was told in one run.
type journal string

// newRun returns Flux's arguments for a run.
func (s suite) newRun(t *testing.T) (journal, []string) {
	dir := t.TempDir()
	properties := fixture.WriteFile(t, filepath.Join(dir, "run.properties"),
		fmt.Sprintf("journal=%s\nbin=%s\norders=%s\n", dir, s.bin, strings.ReplaceAll(s.orders, `\`, `\\`)))
	return journal(dir), []string{"--filter", properties, "--env-filter", filepath.Join(s.dir, "topology.yaml")}
}

func parse(t *testing.T, text string) (v any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	fixture.Check(t, decoder.Decode(&v))
	return v
}

// messages returns the complete messages that have been recorded so far.
func (j journal) messages(t *testing.T, component string) (messages []any) {
	text, _ := os.ReadFile(filepath.Join(string(j), component))
	frames := strings.Split(string(text), "\nend\n")
	for _, frame := range frames[:len(frames)-1] {
		messages = append(messages, parse(t, frame))
	}
	return messages
}

func compact(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// results returns the sink's inputs as text, by "component stream". Ticks count once.
func (j journal) results(t *testing.T) map[string][]string {
	results := map[string][]string{}
	for _, m := range j.messages(t, "sink") {
		if in := m.(map[string]any); in["comp"] != nil {
			key := fmt.Sprint(in["comp"], " ", in["stream"])
			results[key] = append(results[key], compact(in["tuple"]))
			if in["stream"] == "ticks" || in["comp"] == "tickless" {
				results[key] = slices.Compact(slices.Sorted(slices.Values(results[key])))
			}
		}
	}
	return results
}

// expected works out the results, for a sink with this task id.
func (s suite) expected(t *testing.T, sink any) map[string][]string {
	want := map[string][]string{"reliable done": {`["done"]`}, "tickless default": {"[11]", "[21]", "[31]", "[41]", "[51]"}}
	add := func(key string, values ...any) { want[key] = append(want[key], compact(values)) }
	for _, l := range s.libraries {
		add(l.name+"-bolt ticks", 2)
		for i, pair := range parse(t, s.orders).([]any) {
			order, value, outcome, id := pair.([]any)[0], pair.([]any)[1], "ack", any(i+1)
			if order == "where" {
				value = []any{"hello", true}
			}
			if order != "fail" {
				add(l.name+"-bolt default", value)
			}
			switch {
			case order == "fail" || value == "refused":
				outcome = "fail"
			case order == "tasks":
				add(l.name+"-bolt default", []any{sink})
			case order == "direct":
				add(l.name+"-bolt direct", value)
			}
			if l.name == "pyleus" {
				id = fmt.Sprint(id)
			}
			add(l.name+"-spout outcomes", outcome, id)
		}
	}
	return want
}

// check waits for a run's results, and for more of them from other components.
func (s suite) check(t *testing.T, j journal, more map[string][]string) {
	t.Helper()
	var got, want map[string][]string
	defer func() {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}()
	fixture.Until(t, "the sink has started", func() bool { return len(j.messages(t, "sink")) > 0 })
	want = s.expected(t, j.messages(t, "sink")[0].(map[string]any)["context"].(map[string]any)["taskid"])
	maps.Copy(want, more)
	fixture.Until(t, "the sink has all results", func() bool {
		got = j.results(t)
		for key := range want {
			if len(got[key]) < len(want[key]) {
				return false
			}
		}
		return true
	})
}

func sortAsText(items []any) {
	slices.SortFunc(items, func(a, b any) int { return strings.Compare(compact(a), compact(b)) })
}

// conversation is what the parent process sent to one component, without the parts that depend on timing or chance.
type conversation struct {
	Context, Orders any
	// InOrder are a bolt's tuples, and a spout's commands but for next.
	InOrder []any
	// Recurring has each form of heartbeat, tick, next and list of task ids.
	Recurring map[string]bool
}

func (j journal) conversation(t *testing.T, component string) conversation {
	messages := j.messages(t, component)
	handshake := messages[0].(map[string]any)
	c := conversation{Context: handshake["context"], Orders: handshake["conf"].(map[string]any)["test.orders"], Recurring: map[string]bool{}}
	// Storm also lists the streams to its ackers, which no child may use.
	for name, table := range c.Context.(map[string]any) {
		if rows, ok := table.(map[string]any); ok {
			maps.DeleteFunc(rows, func(key string, _ any) bool { return strings.HasPrefix(key, "__") })
		} else if name == "streams" {
			streams := slices.DeleteFunc(table.([]any), func(s any) bool { return strings.HasPrefix(s.(string), "__") })
			sortAsText(streams)
			c.Context.(map[string]any)[name] = streams
		}
	}
	for _, m := range messages[1:] {
		fields, isObject := m.(map[string]any)
		if tasks, ok := m.([]any); ok {
			sortAsText(tasks) // Storm's order is that of a hash map.
		}
		if fields["stream"] != nil {
			fields["id"] = fmt.Sprintf("%T", fields["id"])
		}
		if !isObject || fields["command"] == "next" || fields["task"] == json.Number("-1") {
			c.Recurring[compact(m)] = true
		} else {
			c.InOrder = append(c.InOrder, m)
		}
	}
	return c
}
