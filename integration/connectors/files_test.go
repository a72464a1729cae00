package connectors

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/files"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// duckDB reads a table as Hive lays it out, with another implementation of its formats.
type duckDB string

func installDuckDB(t *testing.T) duckDB {
	return duckDB(fixture.Python(t, "duckdb", "duckdb==1.4.1\n"))
}

// ask runs a query on the view t, and returns its rows as JSON.
func (d duckDB) ask(t *testing.T, dir, format, query string) string {
	t.Helper()
	const script = `import duckdb, json, sys
glob, format, query = sys.argv[1:]
duckdb.sql("SET TimeZone = 'UTC'")
getattr(duckdb, "read_" + format)(glob, hive_partitioning=True).create_view("t")
print(json.dumps(duckdb.sql(query).fetchall(), default=str, ensure_ascii=False, separators=(",", ":")))`
	return strings.TrimSpace(fixture.Run(t, exec.Command(filepath.Join(string(d), "python"), "-X", "utf8", "-c", script, dir+"/dt=*/*/*", format, query)))
}

func TestConnectorFiles(t *testing.T) {
	duck := installDuckDB(t)
	text, _ := json.Marshal(awkward)
	for format, exactlyOnce := range map[string]bool{"json": false, "parquet": true} {
		t.Run(format, func(t *testing.T) {
			table := connector.Table{Dir: filepath.Join(t.TempDir(), "my table"), Format: format, Partition: "hour", Zone: "Asia/Shanghai",
				Columns: []string{"text string", "n bigint"}, RollAfter: 100 * time.Millisecond}
			source := numbers{end: 5000, text: except(2000, topology.Bytes([]byte{0xff}))}
			r := storeNumbers(t, source, func(top *topology.Topology) *topology.BoltSpec {
				if exactlyOnce {
					top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 50)
				}
				files.AddSink(top, "store", files.Sink{Table: table}).From("shaky", topology.Shuffle()).Parallelism(2)
				return addShaky(top, 500).Emits("n", "text")
			}, workertest.AllowCrashes())
			wantDead(t, r, `the string column "text" cannot hold`, 2000, 4000)
			want(t, "the rows", duck.ask(t, table.Dir, format, "SELECT dt, hr, count(*), count(DISTINCT n), min(n), min(text), max(text) FROM t GROUP BY ALL ORDER BY ALL"),
				strings.ReplaceAll(`[["2026-01-31",20,3599,3599,0,T,T],["2026-01-31",21,1399,1399,3600,T,T]]`, "T", string(text)))
			staged, _ := os.ReadDir(filepath.Join(table.Dir, "_staging"))
			want(t, "staged files", len(staged), 0)
			statement, _ := os.ReadFile(filepath.Join(table.Dir, "_create_table.sql"))
			wantMatch(t, string(statement), "(?s)EXISTS `my_table` \\(\n  `text` STRING,\n  `n` BIGINT\n\\)\nPARTITIONED BY \\(`dt` STRING, `hr` STRING\\).*LOCATION 'file:///.*my table';")
		})
	}
}
