package connectors

import (
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// sqlSink has the settings that the SQL sinks share. Its table is t.
type sqlSink struct {
	Sum, Key []string
	connector.Deleting
	connector.Times
}

// sqlCase is one case on one server, with or without exactly once.
type sqlCase struct {
	*testing.T
	sqlServer
	exactlyOnce bool
}

type sqlServer struct {
	db  *sql.DB
	add func(*topology.Topology, sqlSink) *topology.BoltSpec
	// instant is the type of a column that holds one, and unix a query for the Unix time of the column at.
	instant, unix string
	// failOn returns statements after which a row of t with v above a number gets an error that no list has.
	failOn func(above int) []string
	fix    string
}

// run runs the cases in both modes. Each may create the table t.
func (s sqlServer) run(t *testing.T, cases map[string]func(sqlCase)) {
	for name, body := range cases {
		for mode, exactlyOnce := range map[string]bool{"at least once": false, "exactly once": true} {
			t.Run(name+" "+mode, func(t *testing.T) {
				execute(t, s.db, "DROP TABLE IF EXISTS t")
				body(sqlCase{t, s, exactlyOnce})
			})
		}
	}
}

func (c sqlCase) execute(statements ...string) {
	c.Helper()
	for _, statement := range statements {
		execute(c.T, c.db, statement)
	}
}

type tuple []any

func (row tuple) values() (values []topology.Value) {
	for _, cell := range row {
		var v topology.Value
		switch cell := cell.(type) {
		case topology.Value:
			v = cell
		case int:
			v = topology.Int(cell)
		case int64:
			v = topology.Int64(cell)
		case float32:
			v = topology.Float32(cell)
		case float64:
			v = topology.Float64(cell)
		case bool:
			v = topology.Bool(cell)
		case string:
			v = topology.String(cell)
		case []byte:
			v = topology.Bytes(cell)
		case time.Time:
			v = topology.Timestamp(cell)
		case *big.Int:
			v = topology.BigInt(cell)
		case tuple:
			v = topology.List(cell.values()...)
		}
		values = append(values, v)
	}
	return values
}

func decimal(text string) topology.Value {
	v, err := topology.ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	return v
}

// tuples emits its rows. Before the one at gateAt it waits for gate, if that is set.
type tuples struct {
	numbers
	rows   []tuple
	gateAt int
	gate   func() bool
}

func (s *tuples) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == len(s.rows) {
		return topology.ErrEnd
	} else if s.gate != nil && s.next == s.gateAt && !s.gate() {
		return nil
	}
	s.next++
	return s.Fail(topology.Int(s.next-1), out)
}

func (s *tuples) Fail(n topology.Value, out *topology.SpoutCollector) error {
	out.Track(n).Emit(s.rows[n.Int()].values()...)
	return nil
}

func (s tuples) topology(fields string) *topology.Topology {
	top := topology.New()
	top.Spout("in", func() topology.Spout { own := s; return &own }).Emits(strings.Fields(fields)...)
	return top
}

func (c sqlCase) topology(s sqlSink, fields string, source tuples) *topology.Topology {
	top := source.topology(fields)
	if c.exactlyOnce {
		top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 200)
	}
	c.add(top, s).From("in", topology.Shuffle())
	return top
}

// write passes the rows to a sink, and returns why it has diverted some.
func (c sqlCase) write(s sqlSink, fields string, rows ...tuple) (reasons []string) {
	c.Helper()
	r := workertest.Run(c.T, c.topology(s, fields, tuples{rows: rows}))
	for _, dead := range r.EmittedOn("store", connector.DeadStream) {
		reasons = append(reasons, dead[1].String())
	}
	for _, letter := range r.DeadLetters {
		reasons = append(reasons, letter.Reason)
	}
	return reasons
}

// writeUntil runs a sink that must report an error. It then executes fix, after which all rows must be written. If fix is empty, the run ends there.
func (c sqlCase) writeUntil(pattern, fix string, s sqlSink, fields string, rows ...tuple) {
	c.Helper()
	log, fixOnce := &logWatcher{TB: c.T, pattern: regexp.MustCompile(pattern)}, sync.OnceFunc(func() { c.execute(fix) })
	r := workertest.Run(log, c.topology(s, fields, tuples{rows: rows}), workertest.AllowCrashes(), workertest.Unrecorded(), workertest.Until(func() bool {
		matched := log.matched.Load()
		if matched && fix != "" {
			fixOnce()
		}
		return matched && fix == ""
	}))
	if !log.matched.Load() || len(r.DeadLetters) > 0 {
		c.Errorf("want the error %q and no dead letter; got %q and %v", pattern, r.Errors, r.DeadLetters)
	}
}

// wantReasons matches each reason with one pattern, in any order.
func (c sqlCase) wantReasons(reasons []string, patterns ...string) {
	c.Helper()
	if len(reasons) != len(patterns) {
		c.Errorf("%d rows are diverted, not %d: %.300q", len(reasons), len(patterns), reasons)
	}
	for _, pattern := range patterns {
		wantMatch(c.T, strings.Join(reasons, "\n"), pattern)
	}
}

// wantRows checks a query's result. In the expected text, a bar separates the rows.
func (c sqlCase) wantRows(query, expected string) {
	c.Helper()
	rows, err := c.db.Query(query)
	fixture.Check(c.T, err)
	defer rows.Close()
	columns, err := rows.Columns()
	fixture.Check(c.T, err)
	var lines []string
	for rows.Next() {
		cells, into := make([]string, len(columns)), make([]any, len(columns))
		for i := range into {
			into[i] = new(sql.NullString)
		}
		fixture.Check(c.T, rows.Scan(into...))
		for i := range cells {
			cells[i] = "NULL"
			if into[i].(*sql.NullString).Valid {
				cells[i] = into[i].(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	fixture.Check(c.T, rows.Err())
	want(c.T, query, strings.Join(lines, "|"), expected)
}

// lookUp returns the kinds and values that the bolt "store" emits for one tuple, or why it diverts that.
func lookUp(t *testing.T, fields string, row tuple, add func(*topology.Topology) *topology.BoltSpec) string {
	t.Helper()
	top := tuples{rows: []tuple{row}}.topology(fields)
	add(top).From("in", topology.Shuffle())
	r := workertest.Run(t, top)
	if dead := r.EmittedOn("store", connector.DeadStream); len(dead) > 0 {
		return dead[0][1].String()
	}
	var cells []string
	for _, v := range r.Emitted("store")[0] {
		cells = append(cells, fmt.Sprintf("%v %v", v.Kind(), v))
	}
	return strings.Join(cells, "|")
}

// serverZone has daylight saving time. Its clocks read 01:30 at both of these instants.
const serverZone = "America/New_York"

var firstHalfPastOne, secondHalfPastOne = time.Date(2025, 11, 2, 5, 30, 0, 0, time.UTC), time.Date(2025, 11, 2, 6, 30, 0, 0, time.UTC)

// commonSQLCases hold for every server.
var commonSQLCases = map[string]func(sqlCase){
	"null in a sum": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, n BIGINT, m DECIMAL(30, 2) NOT NULL)", "INSERT INTO t VALUES (2, NULL, 1)")
		sums := sqlSink{Sum: []string{"n", "m"}}
		c.wantReasons(c.write(sums, "k n m", tuple{1, 500, decimal("1234567890123456789012.01")}, tuple{1, nil, nil}, tuple{1, 7, "0.02"}, tuple{2, 3, 1}, tuple{3, nil, nil}))
		c.wantReasons(c.write(sums, "k n m", tuple{1, nil, nil}))
		c.wantRows("SELECT * FROM t ORDER BY k", "1 507 1234567890123456789012.03|2 3 2.00|3 NULL 0.00")
	},
	"values that do not fit": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, n SMALLINT, s VARCHAR(3), d DECIMAL(5, 2))")
		reasons := c.write(sqlSink{}, "k n s d", tuple{1, decimal("5.00"), "风暴😀", decimal("1.2500")}, tuple{2, 1 << 20, "", 0}, tuple{3, 0, "long", 0},
			tuple{4, 0, "\xff", 0}, tuple{5, 0, "", decimal("1.255")}, tuple{6, true, 12, float32(0.1)})
		c.wantReasons(reasons, "(?i)out of range", "too long", "no UTF-8", "more than the column's 2 digits")
		c.wantRows("SELECT * FROM t ORDER BY k", "1 5 风暴😀 1.25|6 1 12 0.10")
	},
	"instants": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, at " + c.instant + " NULL, millis BIGINT)")
		reasons := c.write(sqlSink{}, "k at millis", tuple{1, noon, noon}, tuple{2, noon.UnixMilli(), noon.UnixMilli()}, tuple{3, "2026-01-31T12:00:00Z", nil},
			tuple{4, "2026-01-31T20:00:00+08:00", nil}, tuple{5, firstHalfPastOne, nil}, tuple{6, secondHalfPastOne, nil}, tuple{7, nil, nil}, tuple{8, noon.Unix(), nil})
		c.wantReasons(reasons, "set time_format to unix_seconds")
		c.wantReasons(c.write(sqlSink{Times: connector.Times{TimeFormat: "unix_seconds", TimeZone: "Asia/Shanghai"}}, "k at",
			tuple{8, noon.Unix()}, tuple{9, "2026-01-31 20:00:00"}))
		c.wantRows("SELECT "+c.unix+", millis FROM t ORDER BY k", fmt.Sprintf("%d %[1]d000|%[1]d %[1]d000|%[1]d NULL|%[1]d NULL|%d NULL|%d NULL|NULL NULL|%[1]d NULL|%[1]d NULL",
			noon.Unix(), firstHalfPastOne.Unix(), secondHalfPastOne.Unix()))
	},
	"deletes": func(c sqlCase) {
		c.execute("CREATE TABLE t (k VARCHAR(9), at "+c.instant+" NOT NULL, n BIGINT, PRIMARY KEY (k, at))", "INSERT INTO t VALUES ('word', '2026-01-31 12:00:00', 1)")
		reasons := c.write(sqlSink{Sum: []string{"n"}, Deleting: connector.Deleting{DeleteWhen: "gone"}}, "k at n gone",
			tuple{"a", noon, 1, false}, tuple{"a", noon, "no number", true}, tuple{"a", noon, 2, nil}, tuple{"a", noon, 3, false},
			tuple{"b", firstHalfPastOne, 4, false}, tuple{"b", secondHalfPastOne, 5, false}, tuple{"b", secondHalfPastOne, nil, true}, tuple{"c", noon, nil, true},
			tuple{nil, noon, nil, true}, tuple{"a", noon, 0, "yes"})
		c.wantReasons(reasons, `its key "k" is null`, "needs a boolean")
		c.wantRows("SELECT k, n FROM t ORDER BY k", "a 5|b 4|word 1")
		c.wantReasons(c.write(sqlSink{Key: []string{"k"}, Deleting: connector.Deleting{DeleteWhenNull: "n"}}, "k n", tuple{0, nil}, tuple{"b", nil}))
		c.wantRows("SELECT k, n FROM t ORDER BY k", "a 5|word 1")
	},
	"deletes by numbers": func(c sqlCase) {
		c.execute("CREATE TABLE t (k DECIMAL(30, 0) PRIMARY KEY, v INT)", "INSERT INTO t VALUES (0, 0), (100000000000000000001, 1), (100000000000000000002, 2)")
		reasons := c.write(sqlSink{Deleting: connector.Deleting{DeleteWhenNull: "v"}}, "k v", tuple{"word", nil}, tuple{"100000000000000000001", nil})
		c.wantReasons(reasons, "word")
		c.wantRows("SELECT v FROM t ORDER BY k", "0|2")
	},
	"an unknown error of some rows": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT)")
		c.execute(c.failOn(10)...)
		c.wantReasons(c.write(sqlSink{}, "k v", tuple{1, 1}, tuple{2, 11}, tuple{3, 3}, tuple{3, 4}), "(?i)more than|unheard of")
		c.wantRows("SELECT * FROM t ORDER BY k", "1 1|3 4")
	},
	"an unknown error of all rows": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT)")
		c.execute(c.failOn(0)...)
		var rows []tuple
		for v := range 12 {
			rows = append(rows, tuple{v % 2, v + 1})
		}
		c.writeUntil("diverted only if it takes others|rejected 12 rows in a row", c.fix, sqlSink{Sum: []string{"v"}}, "k v", rows...)
		c.wantRows("SELECT * FROM t ORDER BY k", "0 36|1 42")
	},
	"a missing table": func(c sqlCase) {
		c.writeUntil("n.t exist", "CREATE TABLE t (k INT PRIMARY KEY)", sqlSink{}, "k", tuple{1})
		c.wantRows("SELECT * FROM t", "1")
	},
	"an altered table": func(c sqlCase) {
		// The server would take either column's parameter for the other, and say nothing.
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, at BIGINT)")
		alter := sync.OnceFunc(func() { c.execute("ALTER TABLE t DROP COLUMN at", "ALTER TABLE t ADD COLUMN at VARCHAR(30)") })
		workertest.Run(c.T, c.topology(sqlSink{}, "k at", tuples{rows: []tuple{{1, noon}, {2, noon}}, gateAt: 1, gate: func() bool {
			written := ask(c.T, c.db, "SELECT COUNT(*) FROM t") == "1"
			if written {
				alter()
			}
			return written
		}}))
		c.wantRows("SELECT * FROM t ORDER BY k", "1 NULL|2 2026-01-31T12:00:00Z")
	},
}
