package connectors

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/hbase"
	"github.com/gale/gale/connector/hdfs"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
)

// withSettings adds one of Hadoop's XML files to a class path, and makes its warnings show.
func withSettings(t *testing.T, classes fixture.Java, file string, settings map[string]string) fixture.Java {
	dir, text := t.TempDir(), ""
	for name, value := range settings {
		text += "<property><name>" + name + "</name><value>" + value + "</value></property>\n"
	}
	fixture.WriteFile(t, filepath.Join(dir, file), "<configuration>\n"+text+"</configuration>\n")
	fixture.WriteFile(t, filepath.Join(dir, "log4j.properties"),
		"log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.layout=org.apache.log4j.SimpleLayout\n")
	return classes.With(dir)
}

func TestConnectorHDFS(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	classes, duck, gale := fixture.MiniDFS(t), installDuckDB(t), fixture.Gale(t)
	fixture.Sandbox(t, func() {
		id, data := fixture.NewIdentity(t), filepath.Join(t.TempDir(), "data")
		classes = withSettings(t, classes.Compile(t, "testdata/MiniHDFS.java", "testdata/Helper.java"), "ssl-server.xml", map[string]string{
			"ssl.server.keystore.location": id.KeyStore(t), "ssl.server.keystore.type": "pkcs12", "ssl.server.keystore.password": fixture.Password,
		})
		server := fixture.StartServer(t, "hdfs", func() *exec.Cmd { return classes.Command("-Xmx512m", "MiniHDFS", data) }, fixture.Listens(helperAddr))
		// fetch copies a table with Hadoop's own client.
		fetch := func(dir string) string {
			local := filepath.Join(t.TempDir(), "table")
			java(t, "get", dir, local)
			return local
		}
		const hours = "SELECT hr, count(DISTINCT n), count(DISTINCT text), min(length(text)) FROM t GROUP BY ALL ORDER BY ALL"
		allHours := fmt.Sprintf("[[12,3599,1,%d],[13,1399,1,%[1]d]]", len([]rune(awkward)))
		source := numbers{end: 5000, text: except(2000, topology.Bytes([]byte{0xff}))}
		s := hdfs.Sink{URLs: []string{"https://127.0.0.1:9", "https://127.0.0.1:9871"}, User: "gale", TLS: &connector.TLS{CA: id.Certificate}}
		s.Table = connector.Table{Dir: "/tables/a b+c%41&d;风?", Partition: "hour", Columns: []string{"text string", "n bigint"}, RollAfter: 100 * time.Millisecond}
		add := func(top *topology.Topology) *topology.BoltSpec { return hdfs.AddSink(top, "store", s) }

		wantDead(t, throughRestart(t, server, source, add), "cannot hold", 2000, 4000)
		want(t, "the rows", duck.ask(t, fetch(s.Dir), "json", hours), allHours)
		want(t, "the owner", java(t, "owner", s.Dir)[0], "gale")

		s.Dir, s.Format = "/tables/once", "parquet"
		throughRestart(t, server, source, func(top *topology.Topology) *topology.BoltSpec {
			top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 50)
			add(top).From("shaky", topology.Shuffle()).Parallelism(2)
			return addShaky(top, 1000).Emits("n", "text")
		})
		table := fetch(s.Dir)
		want(t, "the rows", duck.ask(t, table, "parquet", hours), allHours)
		want(t, "all rows", duck.ask(t, table, "parquet", "SELECT count(*) FROM t"), "[[4998]]")
		staged, err := os.ReadDir(filepath.Join(table, "_staging"))
		fixture.Check(t, err)
		want(t, "staged files", len(staged), 0)
		statement, _ := os.ReadFile(filepath.Join(table, "_create_table.sql"))
		wantMatch(t, string(statement), "LOCATION 'hdfs:///tables/once';")

		s.User = "stranger"
		wantRefused(t, "Permission denied", add)

		// Like Knox, the gateway says who the user is. Like HttpFS, it knows no options of a rename.
		s.URLs = []string{startGateway(t, id, "https://127.0.0.1:9871", func(r *http.Request) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "&renameoptions=OVERWRITE", "", 1) + "&user.name=gale"
		})}
		s.User, s.Password, s.Dir = "gale", password, "/tables/gated"
		for range 2 {
			storeNumbers(t, numbers{end: 10}, add)
		}
		want(t, "rows through the gateway", duck.ask(t, fetch(s.Dir), "parquet", "SELECT count(*) FROM t"), "[[20]]")
		s.Password = wrongPassword
		wantRefused(t, "401", add)
		s.URLs, s.Password = []string{startGateway(t, id, "http://127.0.0.1:9870", func(r *http.Request) { r.URL.RawQuery += "&user.name=gale" })}, password
		wantRefused(t, "without TLS", add)

		submitFlux(t, gale, fluxSpout(t, 5)+`
bolts: [{id: out, className: gale.connector.hdfs, constructorArgs: [{urls: ["http://127.0.0.1:9870"], user: gale, dir: /tables/named, columns: [key string], roll_after: 1s}]}]
streams: [{from: in, to: out, grouping: {type: SHUFFLE}}]`)
		fixture.Until(t, "the rows are there", func() bool {
			local := filepath.Join(t.TempDir(), "day")
			_, _ = tryJava("get", "/tables/named/dt=2026-01-31", local)
			parts, _ := filepath.Glob(local + "/part-*.json")
			return slices.ContainsFunc(parts, func(part string) bool {
				text, _ := os.ReadFile(part)
				return strings.Contains(string(text), `{"key":"4"}`)
			})
		})
	})
}

func TestConnectorHBase(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	classes, zookeeper, gale := fixture.HBase(t), fixture.ZooKeeper(t), fixture.Gale(t)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		server := startHBase(t, classes, zookeeper, id)
		for _, table := range []string{"rows", "sums", "named"} {
			untilJava(t, "", "create", table)
		}
		at := hbase.Table{ZooKeeperServers: []string{fixture.ZooKeeperAddr}, TLS: &connector.TLS{CA: id.Certificate}, Name: "rows", Family: "f", Row: "row ${n}"}
		s := hbase.Sink{Table: at, Columns: []string{"n", "text"}}
		add := func(top *topology.Topology) *topology.BoltSpec { return hbase.AddSink(top, "store", s) }

		r := throughRestart(t, server, numbers{end: 5000, text: except(2000, topology.String(strings.Repeat("long", 50_000)))}, add)
		wantDead(t, r, "exceeds limit of", 2000, 4000)
		stored := func(n int) bool { return n != 2000 && n != 4000 && n < 5000 }
		rows := slices.Sorted(slices.Values(java(t, "scan", "rows")))
		for n := range 5000 {
			if _, found := slices.BinarySearch(rows, fmt.Sprintf("row %d|%[1]d|%s", n, awkward)); found != stored(n) {
				t.Fatalf("%d is not as it should be among %d rows such as %.200q", n, len(rows), rows[0])
			}
		}

		java(t, "put", "rows", "row 5001", "n", "no long")
		r = storeNumbers(t, numbers{end: 5003}, func(top *topology.Topology) *topology.BoltSpec {
			top.BoltFunc("keys", func(in topology.Tuple, out *topology.Collector) error { out.Emit(in.Field("n")); return nil }).
				From("numbers", topology.Shuffle()).Emits("key")
			byKey := at
			byKey.Row = "row ${key}"
			hbase.AddLookup(top, "typed", hbase.Lookup{Table: byKey, Columns: []string{"n bigint"}, Fields: []string{"key", "n"}}).From("keys", topology.Shuffle())
			return hbase.AddLookup(top, "store", hbase.Lookup{Table: at, Columns: []string{"text string"}, Fields: []string{"n", "text"}})
		})
		wantAnswers(t, r.Emitted("store"), 5003, stored)
		want(t, "typed answers", len(r.Emitted("typed")), 5002)
		for _, a := range r.Emitted("typed") {
			if a[0].Equal(a[1]) != stored(a[0].Int()) {
				t.Fatalf("an answer is %q", a)
			}
		}
		wantMatch(t, fmt.Sprint(r.EmittedOn("typed", connector.DeadStream)), "5001.*7 bytes, which are no bigint")
		hbaseKinds(t, at)
		hbaseTimesAndDecimals(t, at)
		hbaseTombstones(t, at)
		hbaseUnknownErrors(t, at)

		// Two tasks add to one row.
		java(t, "put", "sums", "taken", "n", "no long")
		s.Name, s.Row, s.Columns, s.Counters = "default:sums", "${text}", []string{"text"}, []string{"n"}
		r = storeNumbers(t, numbers{end: 1000, text: except(400, topology.String("taken"))}, func(top *topology.Topology) *topology.BoltSpec { return add(top).Parallelism(2) })
		wantDead(t, r, "Field is not a long", 400, 800)
		want(t, "the sum", java(t, "scan", "sums")[0], fmt.Sprintf("%s|%d|%[1]s", awkward, 999*1000/2-1200))
		wantDead(t, storeNumbers(t, numbers{end: 3, text: except(2, topology.String(""))}, add), "key has 1 to", 2)

		s.Family = "absent"
		wantRefused(t, "NoSuchColumnFamily", add)
		s.Name = "absent"
		wantRefused(t, "table not found", add)
		s.TLS = &connector.TLS{CA: fixture.NewIdentity(t).Certificate}
		wantRefused(t, "has not answered.*certificate", add)

		const table = `zookeeper_servers: ["` + fixture.ZooKeeperAddr + `"], family: f, row: "row ${key}", table: `
		submitFlux(t, gale, fluxSpout(t, 2)+`
bolts:
  - {id: find, className: gale.connector.hbase-lookup, constructorArgs: [{`+table+`rows, columns: [n bigint], fields: [key, n]}]}
  - {id: out, className: gale.connector.hbase, constructorArgs: [{`+table+`named, columns: [n]}]}
streams: [{from: in, to: find, grouping: {type: SHUFFLE}}, {from: find, to: out, grouping: {type: SHUFFLE}}]`)
		untilJava(t, "row 0|0|null row 1|1|null", "scan", "named")
	})
}

// hbaseKinds writes a value of each other kind, which Java and the look-up must read alike.
func hbaseKinds(t *testing.T, at hbase.Table) {
	names := []string{"n", "b", "i", "f", "d", "nothing"}
	values := []topology.Value{topology.String("kinds"), topology.Bool(true), topology.Int32(-7), topology.Float32(1.5), topology.Float64(-2.25), {}}
	through := func(add func(*topology.Topology) *topology.BoltSpec) [][]topology.Value {
		return storeNumbers(t, numbers{end: 1}, func(top *topology.Topology) *topology.BoltSpec {
			add(top).From("kinds", topology.Shuffle())
			return top.BoltFunc("kinds", func(_ topology.Tuple, out *topology.Collector) error { out.Emit(values...); return nil }).Emits(names...)
		}).Emitted("store")
	}
	through(func(top *topology.Topology) *topology.BoltSpec {
		return hbase.AddSink(top, "store", hbase.Sink{Table: at, Columns: names[1:]})
	})
	want(t, "Java's view", java(t, "kinds", at.Name, "row kinds")[0], "true -7 1.5 -2.25 4")
	found := through(func(top *topology.Topology) *topology.BoltSpec {
		return hbase.AddLookup(top, "store", hbase.Lookup{Table: at, Columns: []string{"b boolean", "i int", "f float", "d double", "nothing binary"}, Fields: names})
	})
	if !slices.EqualFunc(found[0], values, topology.Value.Equal) {
		t.Errorf("the look-up finds %v", found)
	}
}

// startHBase starts a master and a region server in one process, which take connections with TLS and without, and then HBaseClient.
func startHBase(t *testing.T, classes, zookeeper fixture.Java, id fixture.Identity) *fixture.Server {
	fixture.StartZooKeeper(t, zookeeper, t.TempDir())
	dir := t.TempDir()
	classes = withSettings(t, classes.Compile(t, "testdata/HBaseClient.java", "testdata/HBaseAlone.java", "testdata/Helper.java"), "hbase-site.xml", map[string]string{
		"hbase.rootdir": "file://" + dir + "/data", "hbase.tmp.dir": dir, "hbase.zookeeper.quorum": fixture.ZooKeeperAddr,
		"zookeeper.session.timeout": "10000", "hbase.master.info.port": "-1", "hbase.regionserver.info.port": "-1",
		"hbase.master.wait.on.regionservers.timeout": "500", "hbase.master.wait.on.regionservers.interval": "500",
		// Hadoop's usual local files keep a part of the log in a buffer, for their checksums, and a kill would lose that.
		"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "hbase.unsafe.stream.capability.enforce": "false", "hbase.wal.provider": "filesystem",
		"hbase.server.keyvalue.maxsize": "100000", "hbase.server.netty.tls.enabled": "true", "hbase.server.netty.tls.client.auth.mode": "NONE",
		"hbase.rpc.tls.keystore.location": id.KeyStore(t), "hbase.rpc.tls.keystore.type": "PKCS12", "hbase.rpc.tls.keystore.password": fixture.Password,
	})
	command := func(heap, class string) func() *exec.Cmd {
		return func() *exec.Cmd {
			return classes.Command(heap, "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
				"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", class)
		}
	}
	server := fixture.StartServer(t, "hbase", command("-Xmx1g", "HBaseAlone"), fixture.Listens("127.0.0.1:16020"))
	fixture.StartServer(t, "client", command("-Xmx256m", "HBaseClient"), fixture.Listens(helperAddr))
	return server
}
