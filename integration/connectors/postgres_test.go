package connectors

import (
	"database/sql"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/postgres"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
)

func postgresAt(id fixture.Identity) postgres.Server {
	return postgres.Server{Address: fixture.PostgresAddr, Database: "postgres", User: "gale", Password: password, TLS: &connector.TLS{CA: id.Certificate}}
}

var withLongTexts = numbers{end: 5000, text: except(2000, topology.String(strings.Repeat("long", 100)))}

func TestConnectorPostgres(t *testing.T) {
	bin := fixture.Postgres(t)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		server, db := fixture.StartPostgres(t, bin, id)
		const table = `shop."odd ""name"`
		at := postgresAt(id)
		add := func(top *topology.Topology) *topology.BoltSpec {
			return postgres.AddSink(top, "store", postgres.Sink{Server: at, Table: table})
		}

		execute(t, db, "CREATE SCHEMA shop; CREATE TABLE "+table+" (n bigint PRIMARY KEY, text varchar(100)); INSERT INTO "+table+" VALUES (7, 'old')")
		wantDead(t, throughRestart(t, server, withLongTexts, add), "value too long", 2000, 4000)
		r := storeNumbers(t, numbers{end: 2500}, func(top *topology.Topology) *topology.BoltSpec {
			return postgres.AddLookup(top, "store", postgres.Lookup{Server: at, Query: "SELECT text AS found FROM " + table + " WHERE n = $1 AND text = $2",
				Arguments: []string{"n", "text"}, Fields: []string{"n", "found"}})
		})
		wantAnswers(t, r.Emitted("store"), 2500, func(n int) bool { return n != 2000 })
		want(t, "the rows", ask(t, db, "SELECT count(*) FROM "+table), "4998")

		sumsThroughRestart(t, server, db, func(top *topology.Topology) *topology.BoltSpec {
			return postgres.AddSink(top, "store", postgres.Sink{Server: at, Table: "sums", Sum: []string{"n"}})
		})

		at.Password = wrongPassword
		wantRefused(t, "password authentication failed", add)
		at.Password, at.TLS = password, &connector.TLS{}
		wantRefused(t, "certificate", add)
		execute(t, db, `CREATE DATABASE "a b+c"`)
		at.Database, at.TLS = "a b+c", nil
		want(t, "the database", lookUp(t, "a", tuple{1}, func(top *topology.Topology) *topology.BoltSpec {
			return postgres.AddLookup(top, "store", postgres.Lookup{Server: at, Query: "SELECT current_database() AS name", Fields: []string{"name"}})
		}), "string a b+c")
	})
}

// sumsThroughRestart has two tasks add to one row of the table sums, while a bolt before them crashes now and then.
func sumsThroughRestart(t *testing.T, server *fixture.Server, db *sql.DB, add func(*topology.Topology) *topology.BoltSpec) {
	execute(t, db, "DROP TABLE IF EXISTS gale_staged, gale_rejected")
	execute(t, db, "CREATE TABLE sums (text VARCHAR(100) PRIMARY KEY, n BIGINT)")
	throughRestart(t, server, withLongTexts, func(top *topology.Topology) *topology.BoltSpec {
		top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 50)
		add(top).From("shaky", topology.Shuffle()).Parallelism(2)
		return addShaky(top, 1000).Emits("n", "text")
	})
	c := sqlCase{T: t, sqlServer: sqlServer{db: db}}
	c.wantRows("SELECT * FROM sums", fmt.Sprintf("%s %d", awkward, 4999*5000/2-6000))
	c.wantRows("SELECT target, LEFT(content, 9) FROM gale_rejected ORDER BY content", `sums {"n":2000|sums {"n":4000`)
	c.wantRows("SELECT COUNT(*) FROM gale_staged", "0")
}

func TestValuesInPostgres(t *testing.T) {
	bin := fixture.Postgres(t)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		_, db := fixture.StartPostgres(t, bin, id, "--timezone="+serverZone, "--datestyle=German")
		at := postgresAt(id)
		s := sqlServer{db: db, instant: "timestamptz", unix: "extract(epoch FROM at)::bigint", fix: "DROP TRIGGER failing ON t"}
		s.add = func(top *topology.Topology, s sqlSink) *topology.BoltSpec {
			return postgres.AddSink(top, "store", postgres.Sink{Server: at, Table: "t", Sum: s.Sum, Key: s.Key, Deleting: s.Deleting, Times: s.Times})
		}
		s.failOn = func(above int) []string {
			return []string{fmt.Sprintf("CREATE TRIGGER failing BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.v > %d) EXECUTE FUNCTION fail()", above)}
		}
		execute(t, db, `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'unheard of' USING ERRCODE = 'ZZ001'; END $$;
			CREATE DOMAIN moment AS timestamptz(0); CREATE TYPE mood AS ENUM ('glad')`)
		s.run(t, commonSQLCases)
		s.run(t, postgresCases)
		lookUpInPostgres(t, at)

		at.User = "limited"
		execute(t, db, "CREATE ROLE limited LOGIN PASSWORD '"+fixture.Password+"'; GRANT ALL ON gale_staged, gale_rejected TO limited")
		s.run(t, map[string]func(sqlCase){"privileges and policies": func(c sqlCase) {
			c.execute("CREATE TABLE t (k int); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON t WITH CHECK (k < 9)")
			c.writeUntil("permission denied", "GRANT INSERT ON t TO limited", sqlSink{}, "k", tuple{1})
			c.wantReasons(c.write(sqlSink{}, "k", tuple{9}), "row-level security")
			c.wantRows("SELECT k FROM t", "1")
		}})
	})
}

var postgresCases = map[string]func(sqlCase){
	"types": func(c sqlCase) {
		c.execute("CREATE TABLE t (k int PRIMARY KEY, j jsonb, b bytea, u uuid, texts text[], grid int[], times moment[], m mood, f float8, s text)")
		id := []byte("0123456789abcdef")
		reasons := c.write(sqlSink{}, "k j b u texts grid times m f s",
			tuple{1, topology.Map(tuple{"d", decimal("1.00000000000000000001")}.values()...), "\xff\x00\\x", id, tuple{awkward, nil, "NULL", ""},
				tuple{tuple{1, 2}, tuple{3, 4.0}}, tuple{noon.UnixMilli() + 900}, "glad", math.Inf(-1), noon},
			tuple{2, `{"a": 1}`, []byte{}, "30313233-3435-3637-3839-616263646566", tuple{}, "{5}", nil, nil, float32(0.1), []byte("é")},
			tuple{3, nil, nil, nil, nil, nil, nil, nil, nil, "a\x00b"}, tuple{4, tuple{"\x00"}, nil, nil, nil, nil, nil, nil, nil, nil})
		c.wantReasons(reasons, "has a NUL", "Unicode escape")
		c.wantRows("SELECT j, encode(b, 'hex'), u, texts[2:], grid, times, m, f::text, s FROM t ORDER BY k",
			`{"d": 1.00000000000000000001} ff005c78 30313233-3435-3637-3839-616263646566 {NULL,"NULL",""} {{1,2},{3,4}} {"2026-01-31 12:00:00+00"} glad -Infinity 2026-01-31T12:00:00Z|`+
				`{"a": 1}  30313233-3435-3637-3839-616263646566 {} {5} NULL NULL 0.1 é`)
		c.wantRows("SELECT texts[1] FROM t WHERE k = 1", awkward)
	},
	"clocks": func(c sqlCase) {
		c.execute("CREATE TABLE t (k int PRIMARY KEY, clock timestamp, day date, at timestamptz)")
		c.wantReasons(c.write(sqlSink{}, "k clock day at", tuple{1, noon, noon.UnixMilli(), "2026-01-31 12:00:00"}, tuple{2, "infinity", "2026-01-31", nil}, tuple{3, "now", nil, nil}), "time_format")
		c.wantReasons(c.write(sqlSink{Times: connector.Times{TimeZone: serverZone}}, "k clock", tuple{4, noon}, tuple{5, "2026-03-08 02:30:00"}))
		c.wantRows("SELECT clock::text, day::text, at::text FROM t ORDER BY k",
			"2026-01-31 12:00:00 2026-01-31 2026-01-31 12:00:00+00|infinity 2026-01-31 NULL|2026-01-31 07:00:00 NULL NULL|2026-03-08 02:30:00 NULL NULL")
	},
	"no key": func(c sqlCase) {
		c.execute("CREATE TABLE t (id serial PRIMARY KEY, userid int)")
		c.wantReasons(c.write(sqlSink{}, "userId", tuple{7}, tuple{7}))
		c.wantRows("SELECT * FROM t ORDER BY id", "1 7|2 7")
		c.writeUntil("has no unique index", "TRUNCATE t; CREATE UNIQUE INDEX ON t (userid) INCLUDE (id)", sqlSink{Key: []string{"userId"}}, "userId", tuple{7}, tuple{7}, tuple{nil}, tuple{nil})
		c.wantRows("SELECT userid FROM t ORDER BY userid", "7|NULL|NULL")
	},
	"keys that only the server knows to be equal": func(c sqlCase) {
		c.execute("CREATE TABLE t (k numeric PRIMARY KEY, last text, wait interval)")
		c.wantReasons(c.write(sqlSink{Sum: []string{"wait"}}, "k last wait", tuple{1, "a", "1 hour"}, tuple{"1.0", "b", "1 hour"}, tuple{1, "c", "1 hour"}, tuple{"1.00", "d", "1 hour"}))
		c.wantRows("SELECT * FROM t", "1 d 04:00:00")
	},
	"a deferred constraint": func(c sqlCase) {
		c.execute("CREATE TABLE t (k int PRIMARY KEY, parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
		c.wantReasons(c.write(sqlSink{}, "k parent", tuple{1, nil}, tuple{2, 9}, tuple{3, 1}), "foreign key")
		c.wantRows("SELECT k FROM t ORDER BY k", "1|3")
	},
}

func lookUpInPostgres(t *testing.T, at postgres.Server) {
	find := func(query string, argument any, fields string) string {
		return lookUp(t, "a", tuple{argument}, func(top *topology.Topology) *topology.BoltSpec {
			return postgres.AddLookup(top, "store", postgres.Lookup{Server: at, Query: query, Arguments: []string{"a"}, Fields: strings.Fields(fields),
				Times: connector.Times{TimeZone: "Asia/Shanghai"}})
		})
	}
	want(t, "times", find("SELECT $1::timestamptz at, timestamp '2026-01-31 20:00' clock, date '2026-02-01' d, ARRAY[$1] list", noon.UnixMilli(), "at clock d list"),
		"timestamp 2026-01-31T12:00:00Z|timestamp 2026-01-31T12:00:00Z|timestamp 2026-01-31T16:00:00Z|list [2026-01-31T12:00:00Z]")
	want(t, "numbers", find("SELECT $1::numeric d, 'NaN'::numeric nan, 0.1::real f, true b, ARRAY[1.50] list", decimal("1234567890123456789012.50"), "d nan f b list"),
		"decimal 1234567890123456789012.50|float64 NaN|float32 0.1|bool true|list [1.50]")
	want(t, "others", find(`SELECT $1::bytea b, '{"a":1}'::jsonb j, ARRAY[[1, NULL], [3, 4]] grid, ARRAY['a,"b', 'NULL'] texts, '{}'::int[] empty`, "\xff\x00", "b j grid texts empty"),
		`bytes 0xff00|string {"a": 1}|list [[1, null], [3, 4]]|list [a,"b, NULL]|list []`)
	want(t, "a list as the argument", find("SELECT 2 = ANY ($1) b", tuple{1, 2}, "b"), "bool true")
	wantMatch(t, find("SELECT $1::int n", "word", "n"), "invalid input syntax")
}
