package connectors

import (
	"context"
	"math/big"
	"path/filepath"
	"slices"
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
			script := fixture.WriteFile(t, filepath.Join(t.TempDir(), "relay.py"),
				"import pystorm\nclass Relay(pystorm.Bolt):\n  "+c.body+"\n  def process(self, tup): self.emit(list(tup.values))\nRelay().run()\n")
			top := topology.New()
			top.Spout("in", func() topology.Spout {
				return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
					for _, values := range tuples {
						out.Emit(values...)
					}
					return topology.ErrEnd
				})
			}).Emits(fields...)
			top.Bolt("relay", multilang.Bolt(python, script)).From("in", topology.Shuffle()).Emits(c.fields...)
			got := workertest.Run(t, top, workertest.Timeout(patience)).Emitted("relay")
			if !slices.EqualFunc(slices.Concat(got...), slices.Concat(tuples...), topology.Value.Equal) {
				t.Errorf("got %.3000q", got)
			}
		})
	}
}
