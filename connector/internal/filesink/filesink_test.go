package filesink

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"gopkg.in/yaml.v3"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// memory is a file system. It refuses the first renames of rows, if failures is set.
type memory struct {
	mu       sync.Mutex
	files    map[string][]byte
	failures int
}

func (*memory) Location(dir string) string { return dir }
func (*memory) Close() error               { return nil }

func (m *memory) Write(path string, content []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = content
	return nil
}

func (m *memory) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	content, exists := m.files[from]
	if !exists {
		return fs.ErrNotExist
	} else if m.failures > 0 && strings.Contains(to, "/part-") {
		m.failures--
		return errors.New("the disk is full")
	}
	delete(m.files, from)
	m.files[to] = content
	return nil
}

func (m *memory) List(dir string) (names []string, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.files {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

func (m *memory) Remove(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, path)
	return nil
}

// write passes one value of the column c through a sink, and takes the only file with rows out of the table.
func (m *memory) write(t *testing.T, table connector.Table, v topology.Value) (*workertest.Result, []byte) {
	t.Helper()
	table.Dir, table.Partition = "/t", "none"
	top := topology.New()
	top.Spout("in", func() topology.Spout { return nil }).Emits("c")
	Add(top, "out", table, nil, func(*topology.Task) (FileSystem, error) { return m, nil }).From("in", topology.Shuffle())
	r := workertest.RunBolt(t, top, "out", workertest.From("in", v))
	var parts [][]byte
	for name, content := range m.files {
		if strings.Contains(name, "/part-") {
			parts = append(parts, content)
			delete(m.files, name)
		}
	}
	if len(parts) != 1 {
		t.Fatalf("there are %d files, and the errors are %q", len(parts), r.Errors)
	}
	return r, parts[0]
}

func TestInvalidTextIsReportedOnceInSpiteOfRetries(t *testing.T) {
	for format, want := range map[string]string{"json": `caf\ufffd`, "parquet": "caf\uFFFD"} {
		m := &memory{files: map[string][]byte{}, failures: 2}
		r, file := m.write(t, connector.Table{Format: format, Columns: []string{"c string"}}, topology.String("caf\xe9"))
		if !bytes.Contains(file, []byte(want)) || bytes.Contains(file, []byte("caf\xe9")) {
			t.Errorf("the file is %q", file)
		}
		if r.Metric("out", "replaced") != 1 || !strings.Contains(strings.Join(r.Errors, "\n"), "make the column binary") {
			t.Errorf("%s: %v are replaced, and the errors are %q", format, r.Metric("out", "replaced"), r.Errors)
		}
	}
}

func TestTheSettingsOfTimesHaveNames(t *testing.T) {
	var table connector.Table
	if err := yaml.Unmarshal([]byte("{columns: [c timestamp], time_format: unix_seconds, zone: Asia/Shanghai}"), &table); err != nil {
		t.Fatal(err)
	}
	if _, file := (&memory{files: map[string][]byte{}}).write(t, table, topology.Int(86_400)); string(file) != `{"c":"1970-01-02 00:00:00.000"}`+"\n" {
		t.Errorf("the file is %q", file)
	}
}

func TestATableKeepsItsFormOfTimestamps(t *testing.T) {
	fresh, older := &memory{files: map[string][]byte{}}, &memory{files: map[string][]byte{"/t/" + statementFile: nil}}
	for _, c := range []struct {
		table         *memory
		setting, want string
		truncated     float64
	}{
		{fresh, "", "int96 c", 0}, {fresh, "", "int96 c", 0},
		{older, "", "MILLIS", 1}, {older, "", "MILLIS", 1}, {older, micros, "MICROS", 0}, {older, int96, "int96 c", 0}, {older, "", "int96 c", 0},
	} {
		table := connector.Table{Format: "parquet", Columns: []string{"c timestamp"}, ParquetTimestamps: c.setting}
		r, content := c.table.write(t, table, topology.Timestamp(time.UnixMicro(1_800_000_000_000_001)))
		file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			t.Fatal(err)
		}
		if schema := file.Schema().String(); !strings.Contains(schema, c.want) {
			t.Errorf("got %s, want %s", schema, c.want)
		}
		if length := file.Metadata().Schema[1].TypeLength; length.Valid {
			t.Errorf("the column has the type_length %d, so Hive cannot read it", length.V)
		}
		if r.Metric("out", "truncated") != c.truncated || len(r.Errors) != int(c.truncated) {
			t.Errorf("%s: %v are truncated, and the errors are %q", c.want, r.Metric("out", "truncated"), r.Errors)
		}
	}
}
