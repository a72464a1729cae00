package connectors

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

//go:embed testdata/formats/requirements.txt
var formatPeerRequirements string

func TestFormatsAgreeWithPython(t *testing.T) {
	python := fixture.Python(t, "formats", formatPeerRequirements)
	fixture.Sandbox(t, func() {
		registry := srfake.New()
		defer registry.Close()
		agreeWithPython(t, python, registry.URL())
	})
}

func TestFormatsAgreeWithPythonOnApicurio(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	python, apicurio := fixture.Python(t, "formats", formatPeerRequirements), fixture.Apicurio(t)
	fixture.Sandbox(t, func() {
		fixture.StartApicurio(t, apicurio)
		agreeWithPython(t, python, fixture.SchemaRegistryURL)
	})
}

// peerCase is a record that testdata/formats/peer.py has under the same name.
type peerCase struct {
	name, file string
	record     topology.Value
}

func peerCases(t *testing.T) []peerCase {
	record := func(members ...any) topology.Value {
		items := make([]topology.Value, len(members))
		for i, member := range members {
			switch member := member.(type) {
			case string:
				items[i] = topology.String(member)
			case int:
				items[i] = topology.Int(member)
			case time.Time:
				items[i] = topology.Timestamp(member)
			case topology.Value:
				items[i] = member
			}
		}
		return topology.Map(items...)
	}
	amount, err := topology.ParseDecimal("-12345678901234567890.10")
	fixture.Check(t, err)
	raw, largest := topology.Bytes([]byte{255, 0}), topology.BigInt(new(big.Int).SetUint64(math.MaxUint64))
	created, stops := noon.Add(123456*time.Microsecond), topology.List(record("city", "风暴"), record("city", ""))
	order := func(id any, rest ...any) topology.Value {
		return record(append([]any{"id", id, "count", -7, "paid", topology.Bool(true), "ratio", topology.Float32(0.25), "weight", topology.Float64(0.1),
			"note", "é😀", "coupon", nil, "raw", raw, "state", "SENT", "amount", amount}, rest...)...)
	}
	avro := order(math.MinInt64, "tax", topology.Decimal(big.NewInt(-129), 4), "created", created, "born", time.Unix(-1, 0),
		"due", noon.Add(-12*time.Hour), "opens", "09:30:00.25", "tags", record("b", 1, "a", 2), "stops", stops)
	protobuf := order(largest, "created", created, "due", record("year", 2026, "month", 1, "day", 31), "tags", record("a", 2),
		"stops", stops, "sizes", topology.List(topology.Int(1), topology.Int(-1)))
	return []peerCase{
		{"avro-file", "order.avsc", avro}, {"avro", "order.avsc", avro},
		{"avro-string", "", topology.String("key")}, {"avro-bytes", "", raw}, {"avro-reference", "", record("to", record("city", "Oslo"))},
		{"protobuf-file", "shop/order.proto", protobuf}, {"protobuf", "shop/order.proto", protobuf},
		{"json", "", record("id", largest)},
	}
}

// agreeWithPython decodes what Python writes, encodes the same bytes with Python's schema, and has Python read those and the ones of gale's own schema.
func agreeWithPython(t *testing.T, python, url string) {
	folder := filepath.Join(fixture.Root(t), "integration", "connectors", "testdata", "formats")
	peer := func(args ...string) []byte {
		var log bytes.Buffer
		cmd := exec.Command(filepath.Join(python, "python"), append([]string{"peer.py", url}, args...)...)
		cmd.Dir, cmd.Stderr = folder, &log
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %s", err, &log)
		}
		return out
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	task := (*topology.Task)(taskinfo.NewTask(&taskinfo.Info{
		Worker: &taskinfo.Worker{ResourceDir: folder}, Context: ctx, Report: func(err error) { t.Error(err); stop() },
	}))
	decode := func(f connector.Format, payload string) (topology.Value, error) {
		d, err := format.NewDecoder(task, f, []format.Field{{Name: "value", Path: "$"}})
		fixture.Check(t, err)
		defer d.Close()
		b, err := hex.DecodeString(payload)
		fixture.Check(t, err)
		into := make([]topology.Value, 1)
		err = d.Decode(b, into)
		return into[0], err
	}
	roundTrip := func(c peerCase, reading, writing connector.Format, subject string) string {
		e, err := format.NewEncoder(task, writing, subject)
		fixture.Check(t, err)
		defer e.Close()
		payload, err := e.Encode(c.record)
		fixture.Check(t, err)
		if got, err := decode(reading, hex.EncodeToString(payload)); err != nil || !got.Equal(c.record) {
			t.Errorf("%s: got %v and %v", subject, got, err)
		}
		return hex.EncodeToString(payload)
	}

	theirs, ours := map[string]string{}, map[string]string{}
	fixture.Check(t, json.Unmarshal(peer("write"), &theirs))
	registry := &connector.SchemaRegistry{URLs: []string{url}}
	for _, c := range peerCases(t) {
		kind, variant, _ := strings.Cut(c.name, "-")
		f := connector.Format{Type: kind, Registry: registry}
		if variant == "file" {
			f.Registry, f.Schema = nil, c.file
		}
		if kind == "protobuf" {
			f.Message = "Events.Order"
		}
		if got, err := decode(f, theirs[c.name]); err != nil || !got.Equal(c.record) {
			t.Errorf("%s: got %v and %v, want %v", c.name, got, err, c.record)
		}
		// Python puts a space after a colon.
		ours[c.name] = roundTrip(c, f, f, c.name+"-value")
		if kind != "json" {
			want(t, c.name, ours[c.name], theirs[c.name])
		}
		if c.file != "" && f.Registry != nil {
			own := f
			own.Schema = c.file
			const idDigits = 10
			payload := roundTrip(c, f, own, c.name+"-own-value")
			want(t, c.name+" with gale's schema", payload[idDigits:], theirs[c.name][idDigits:])
			want(t, "the payload of a second task", roundTrip(c, own, own, c.name+"-own-value"), payload)
			// Python needs a registry that compiles the text of a Protobuf schema for it, which these do not.
			if kind != "protobuf" {
				ours[c.name+" own"] = payload
			}
		}
	}
	all, err := json.Marshal(ours)
	fixture.Check(t, err)
	peer("read", string(all))

	for _, id := range []string{"00000000", "7fffffff"} {
		if _, err := decode(connector.Format{Type: "avro", Registry: registry}, "00"+id); err == nil || !strings.Contains(err.Error(), "does not know it") {
			t.Errorf("the id %s gives %v", id, err)
		}
	}
}
