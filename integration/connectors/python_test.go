package connectors

import (
	"context"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestBytesTimesAndDecimalsPassPythonUnchanged(t *testing.T) {
	python := filepath.Join(fixture.Streamparse(t), "python")
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	at, price := topology.Timestamp(noon.Add(time.Nanosecond)), topology.Decimal(new(big.Int).Lsh(big.NewInt(1), 100), 10)
	nested := topology.Map(topology.String("price"), price, topology.String("parts"), topology.List(topology.Bytes(all), at))
	tuples := [][]topology.Value{
		{topology.Bytes(nil), topology.String(string(all)), at, price, nested, topology.List()},
		{topology.Bytes(all), topology.String("caf\xe9"), {}, {}, {}, topology.List(topology.Int32(1))},
	}
	fields := []string{"payload", "text", "at", "price", "nested", "numbers"}
	for name, c := range map[string]struct {
		body   string
		fields []string
	}{
		"anchored":   {"auto_anchor = True", fields},
		"unanchored": {"auto_anchor = False", fields},
		"renamed":    {"auto_anchor = True", append([]string{"body"}, fields[1:]...)},
	} {
		t.Run(name, func(t *testing.T) {
			got := throughPython(t, python, c.body, "list(tup.values)", fields, c.fields, tuples...).Emitted("relay")
			wantValues(t, slices.Concat(got...), slices.Concat(tuples...)...)
		})
	}
	bytes, list, text := func(s string) topology.Value { return topology.Bytes([]byte(s)) }, topology.List, topology.String
	t.Run("a list is filtered", func(t *testing.T) {
		item := topology.Map(text("b"), bytes("\t"), text("p"), price)
		r := throughPython(t, python, "", "[tup.values[0][1:]]", []string{"items"}, []string{"items"}, []topology.Value{list(at, item)})
		wantValues(t, r.Emitted("relay")[0], list(item))
	})
	t.Run("lists stay lists", func(t *testing.T) {
		names, numbers := []string{"b", "l"}, list(topology.Int32(1), topology.Int32(2))
		r := throughPython(t, python, "", "list(tup.values)", names, names,
			[]topology.Value{bytes("\x01\x02"), list(topology.Int(1), topology.Int(2))}, []topology.Value{numbers, {}})
		wantValues(t, slices.Concat(r.Emitted("relay")...), bytes("\x01\x02"), numbers, numbers, topology.Value{})
	})
	t.Run("bytes are changed and renamed", func(t *testing.T) {
		r := throughPython(t, python, "", "[tup.values[0][1:], [7]]", []string{"value"}, []string{"body", "own"}, []topology.Value{bytes("\x00body")})
		wantValues(t, r.Emitted("relay")[0], bytes("body"), list(topology.Int32(7)))
		wantMatch(t, strings.Join(r.Errors, "\n"), `as "own", which stays a list`)
	})
}

func wantValues(t *testing.T, got []topology.Value, want ...topology.Value) {
	t.Helper()
	if !slices.EqualFunc(got, want, topology.Value.Equal) {
		t.Errorf("got %.3000q", got)
	}
}

// throughPython runs the bolt "relay", whose class has a setting, and which emits the result of an expression.
func throughPython(t *testing.T, python, setting, expression string, in, out []string, tuples ...[]topology.Value) *workertest.Result {
	script := fixture.WriteFile(t, filepath.Join(t.TempDir(), "relay.py"),
		"import pystorm\nclass Relay(pystorm.Bolt):\n  "+setting+"\n  def process(self, tup): self.emit("+expression+")\nRelay().run()\n")
	top := topology.New()
	top.Spout("in", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			for _, values := range tuples {
				out.Emit(values...)
			}
			return topology.ErrEnd
		})
	}).Emits(in...)
	top.Bolt("relay", multilang.Bolt(python, script)).From("in", topology.Shuffle()).Emits(out...)
	return workertest.Run(t, top, workertest.Timeout(runTimeout))
}
