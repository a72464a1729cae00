package python

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// ownChild follows docs/managed-protocol.md with no library. Its first process answers execute with its argument.
const ownChild = `import json, os, sys
def send(text):
    print(text + "\nend", flush=True)
for request in (json.loads(line) for line in sys.stdin if line != "end\n"):
    if "pidDir" in request:
        send('{"pid": %d, "managed": 1}' % os.getpid())
    elif request["command"] != "execute":
        send('{"command": "result"}')
    elif os.path.exists(sys.argv[1]):
        send('{"command": "result", "actions": [["fine"], null]}')
    else:
        os.mkdir(sys.argv[1])
        send(sys.argv[2])
`

func TestABrokenAnswerCrashesOnlyItsTask(t *testing.T) {
	t.Parallel()
	fixture.Need(t, "python3")
	for answer, want := range map[string]string{
		`{"command": "result"}`:                                                "has not finished its tuple",
		`{"command": "result", "actions": [null, null]}`:                       "or after the last",
		`{"command": "result", "actions": [2]}`:                                "unknown or out of place",
		`{"command": "result", "actions": [{"do": "dance"}]}`:                  "unknown or out of place",
		`{"command": "result", "actions": [{"do": "emit", "tuple": 5}, null]}`: `has the fields|0 values`,
		`{"command": "result", "actions": [[{"$bytes": 5}], null]}`:            "broken message",
		`{"command": "sync"}`:                                                  "does not have",
	} {
		top := withNumbers(3, tenKeys).ExactlyOnce()
		top.Bolt("own", multilang.ManagedBolt("python3", "-c", ownChild, filepath.Join(t.TempDir(), "broken"), answer)).From("numbers", topology.Shuffle()).Emits("word")
		result := workertest.Run(t, top, workertest.AllowCrashes())
		wantMatch(t, fmt.Sprint(result.Emitted("own"), result.Errors), `(?s)^\[\[fine\] \[fine\] \[fine\]\] .*(`+want+")")
	}
}
