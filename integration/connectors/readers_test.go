package connectors

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/files"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
)

// writeAllTypes makes a table of one file, and returns its directory.
func writeAllTypes(t *testing.T, format, timestamps string) string {
	t.Helper()
	table := connector.Table{Dir: t.TempDir(), Format: format, ParquetTimestamps: timestamps, Partition: "hour", RollAfter: time.Second,
		Columns: []string{"ts timestamp", "d date", "small decimal(5,2)", "large decimal(38, 1)", "raw binary", "text string", "n bigint", "i int", "f double", "b boolean"}}
	rows := feedOf("ts", "d", "small", "large", "raw", "text", "i", "f", "b").
		add(topology.Timestamp(noon.Add(123456*time.Microsecond)), "2026-01-31", decimalOf(t, "-1.28"), strings.Repeat("9", 37)+".9", "raw", "caf\xe9", -7, topology.Float64(1.5), topology.Bool(true)).
		add("1969-12-31 23:59:59.5", "1969-12-31", 999, "-"+strings.Repeat("9", 37)+".9", nil, nil, nil, nil, nil)
	r := rows.into(t, func(top *topology.Topology) *topology.BoltSpec {
		return files.AddSink(top, "store", files.Sink{Table: table})
	})
	want(t, "replaced", r.Metric("store", "replaced"), 1)
	return table.Dir
}

func TestDuckDBReadsAllTypes(t *testing.T) {
	duck, nines := installDuckDB(t), strings.Repeat("9", 37)+".9"
	for _, timestamps := range []string{"", "micros"} {
		dir := writeAllTypes(t, "parquet", timestamps)
		// A filter goes by the file's least and greatest values, which must be in the order of the type.
		for _, filter := range []string{"ts > '2000-01-01'", "ts < '2000-01-01'", "d < '1970-01-01'", "small < 0", "small > 0", "large < 0", "large > 0"} {
			want(t, filter, duck.ask(t, dir, "parquet", "SELECT count(*) FROM t WHERE "+filter), "[[1]]")
		}
		got := duck.ask(t, dir, "parquet", "SELECT ts::TIMESTAMP, d, small, large, hex(raw), text FROM t")
		want(t, "Parquet", got, `[["2026-01-31 12:00:00.123456","2026-01-31","-1.28","`+nines+`","726177","caf`+"\uFFFD"+`"],`+
			`["1969-12-31 23:59:59.500000","1969-12-31","999.00","-`+nines+`",null,null]]`)
	}
	got := duck.ask(t, writeAllTypes(t, "json", ""), "json", "SELECT ts::TIMESTAMP, d, small, hex(from_base64(raw)), text FROM t")
	want(t, "JSON", got, `[["2026-01-31 12:00:00.123456","2026-01-31","-1.28","726177","caf`+"\uFFFD"+`"],["1969-12-31 23:59:59.500000","1969-12-31","999.00",null,null]]`)
}

// TestHiveReadsAllTypes runs Hive's readers, in a zone other than UTC, with the columns of the table's own statement.
func TestHiveReadsAllTypes(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	var args []string
	for _, dir := range []string{writeAllTypes(t, "parquet", ""), writeAllTypes(t, "json", ""), writeAllTypes(t, "parquet", "millis")} {
		parts, _ := filepath.Glob(dir + "/dt=*/*/*")
		want(t, "files", len(parts), 1)
		args = append(args, filepath.Join(dir, "_create_table.sql"), parts[0])
	}
	// The last two show what older readers fail on: 64-bit timestamps, and JSON that is declared as BINARY.
	statement, err := os.ReadFile(args[2])
	fixture.Check(t, err)
	args = append(args, fixture.WriteFile(t, filepath.Join(t.TempDir(), "binary.sql"), strings.Replace(string(statement), "`raw` STRING", "`raw` BINARY", 1)), args[3])

	nines := strings.Repeat("9", 37) + ".9"
	rows := func(raw string) string {
		return `{"ts":"2026-01-31 12:00:00.123456","d":"2026-01-31","small":-1.28,"large":` + nines + `,"raw":` + raw + `,"text":"caf` + "\uFFFD" + `","n":0,"i":-7,"f":1.5,"b":true}` + "\n" +
			`{"ts":"1969-12-31 23:59:59.5","d":"1969-12-31","small":999,"large":-` + nines + `,"raw":null,"text":null,"n":1,"i":null,"f":null,"b":null}`
	}
	for version, failures := range map[string]string{
		"2.3.10": `(?s)^java.lang.ClassCastException.*does not support BINARY`, "3.1.3": `^java.lang.ClassCastException`, "4.0.1": `^{"ts":"2026-01-31 20:00:00.123"`,
	} {
		t.Run(version, func(t *testing.T) {
			classes := fixture.Hive(t, version).Compile(t, "testdata/HiveReader.java")
			out := fixture.Run(t, classes.Command(append([]string{"-Duser.timezone=Asia/Shanghai", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
				"--add-opens=java.base/java.net=ALL-UNNAMED", "HiveReader"}, args...)...))
			var got []string
			for _, match := range regexp.MustCompile(`row: (.*)`).FindAllStringSubmatch(out, -1) {
				got = append(got, match[1])
			}
			if len(got) < 6 {
				t.Fatal(out)
			}
			want(t, "Parquet", strings.Join(got[:2], "\n"), rows("raw"))
			want(t, "JSON", strings.Join(got[2:4], "\n"), rows(`"cmF3"`))
			wantMatch(t, strings.Join(got[4:], "\n"), failures)
		})
	}
}
