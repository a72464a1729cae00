package redis

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
)

func TestTheDefaultDeletion(t *testing.T) {
	for command, want := range map[string]string{
		"set k ${v} EX 60":           "DEL k",
		"INCR k":                     "DEL k",
		"HSET k a ${a} ${name} ${b}": "HDEL k a ${name}",
		"HINCRBY k f 1":              "HDEL k f",
		"SADD k ${a} ${b}":           "SREM k ${a} ${b}",
		"ZADD k GT ch ${score} ${m}": "ZREM k ${m}",
		"GEOADD k ${x} ${y} ${m}":    "ZREM k ${m}",
		"HSET k a":                   "",
		"RPUSH k ${v}":               "",
		"EVAL script 1 k":            "",
		"":                           "",
	} {
		got, err := Sink{Command: strings.Fields(command), Deleting: connector.Deleting{DeleteWhen: "gone"}}.deletion()
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", command, got, err, want)
		}
	}
}

type reply string

func (r reply) Error() string { return string(r) }
func (reply) RedisError()     {}

func classOf(err error) string {
	switch {
	case err == nil:
		return "."
	case sink.IsRejected(err):
		return "R"
	case sink.IsSuspect(err):
		return "S"
	case errors.Is(err, errRetryInOrder):
		return "+"
	}
	return "O"
}

func TestRepliesAreClassified(t *testing.T) {
	const redis6 = "ERR Error running script (call to f_0a1b): @user_script:1: "
	for err, want := range map[error]string{
		io.EOF: "O",
		reply("CLUSTERDOWN Hash slot not served"):                            "O",
		reply("OOM command not allowed script: 0a, on @user_script:1."):      "O",
		reply(redis6 + "@user_script: 1: -OOM command not allowed"):          "O",
		reply("ERR Error compiling script (new function): user_script:1: x"): "O",
		reply("WRONGTYPE Operation against a key"):                           "R",
		reply(redis6 + "user_script:1: attempt to perform arithmetic"):       "R",
		reply("ERR user_function:2: attempt to compare nil"):                 "R",
		reply("ERR syntax error"):                                            "S",
	} {
		if got := classOf(classify(err)); got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}

// In calls, w writes a key, d deletes it, and x writes another. A + marks a call that is repeated.
func TestRetriesKeepTheOrderOfAKey(t *testing.T) {
	marks := map[byte]error{'O': io.EOF, 'R': sink.Rejected(io.EOF), 'S': sink.Suspect(io.EOF)}
	for _, c := range []struct{ command, calls, faults, want string }{
		{"SET", "wwxdw", ".O...", ".O.++"},
		{"SET", "www", "S.R", "S+R"},
		{"SET", "wd", "R.", "R."},
		{"INCR", "wwdw", "O...", "O.++"},
		{"INCR", "dw", "O.", "O+"},
		{"EVAL", "ww", "O.", "O+"},
		{"EVAL", "wwd", "S..", "S.+"},
	} {
		var calls []*call
		var rowErrs []error
		for i, kind := range c.calls {
			calls, rowErrs = append(calls, &call{key: strings.Trim(string(kind), "wd"), deletes: kind == 'd'}), append(rowErrs, marks[c.faults[i]])
		}
		(&writer{write: parseCommand([]string{c.command})}).keepOrder(calls, rowErrs)
		var got strings.Builder
		for _, rowErr := range rowErrs {
			got.WriteString(classOf(rowErr))
		}
		if got.String() != c.want {
			t.Errorf("%+v: got %s", c, &got)
		}
	}
}
