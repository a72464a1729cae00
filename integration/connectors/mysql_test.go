package connectors

import (
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
)

// laxServer would change values that do not fit, and takes no value above 4 MiB.
var laxServer = []string{"--sql-mode=", "--max-allowed-packet=4M"}

func TestValuesInMariaDB(t *testing.T) {
	fixture.Need(t, "mariadb-install-db")
	fixture.SetenvInside(t, "TZ", serverZone)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		_, db := fixture.StartMariaDB(t, id, laxServer...)
		valuesInMySQL(t, db, mysqlAt(id))
	})
}

func TestValuesInMySQL(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	program := fixture.MySQL(t)
	fixture.SetenvInside(t, "TZ", serverZone)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		server, db := fixture.StartMySQL(t, program, id, laxServer...)
		at := mysqlAt(id)
		valuesInMySQL(t, db, at)
		sumsThroughRestart(t, server, db, func(top *topology.Topology) *topology.BoltSpec {
			return mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "sums", Sum: []string{"n"}})
		})
		storedMySQL(t, db, at)
	})
}

func mysqlAt(id fixture.Identity) mysql.Server {
	return mysql.Server{Address: fixture.MariaDBAddr, Database: "shop", User: "gale", Password: password, TLS: &connector.TLS{CA: id.Certificate}}
}

func valuesInMySQL(t *testing.T, db *sql.DB, at mysql.Server) {
	s := sqlServer{db: db, instant: "TIMESTAMP", unix: "UNIX_TIMESTAMP(at)", fix: "DROP TRIGGER failing"}
	s.add = func(top *topology.Topology, s sqlSink) *topology.BoltSpec {
		return mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "t", Sum: s.Sum, Key: s.Key, Deleting: s.Deleting, Times: s.Times})
	}
	s.failOn = func(above int) []string {
		return []string{fmt.Sprintf(`CREATE TRIGGER failing BEFORE INSERT ON t FOR EACH ROW
			IF NEW.v > %d THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 31999, MESSAGE_TEXT = 'unheard of'; END IF`, above)}
	}
	s.run(t, commonSQLCases)
	s.run(t, mysqlCases)
	lookUpInMySQL(t, db, at)
}

var mysqlCases = map[string]func(sqlCase){
	"characters that a column lacks": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, three VARCHAR(9) CHARACTER SET utf8mb3, latin VARCHAR(9) CHARACTER SET latin1)")
		c.wantReasons(c.write(sqlSink{}, "k three latin", tuple{1, "风", "é"}, tuple{2, "😀", ""}, tuple{3, "", "风"}, tuple{4, "", ""}), "3988|1366", "3988|1366")
		c.wantRows("SELECT * FROM t ORDER BY k", "1 风 é|4  ")
	},
	"a value above the packet limit": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, v LONGBLOB, n TINYINT)")
		// The quotes of the fourth row fit, but not once they are escaped for gale_rejected.
		large := strings.Repeat(`"`, 3<<20)
		reasons := c.write(sqlSink{}, "k v n", tuple{1, large, 0}, tuple{2, large, 0}, tuple{3, large + large, 0}, tuple{4, large, 1000}, tuple{5, "", 0})
		c.wantReasons(reasons, "max_allowed_packet", "Out of range")
		c.wantRows("SELECT k, LENGTH(v) FROM t ORDER BY k", "1 3145728|2 3145728|5 0")
	},
	"bytes and floats": func(c sqlCase) {
		c.execute("CREATE TABLE t (k VARBINARY(9) PRIMARY KEY, b BLOB, f FLOAT, d DOUBLE, u BIGINT UNSIGNED, j JSON)")
		reasons := c.write(sqlSink{Deleting: connector.Deleting{DeleteWhenNull: "b"}}, "k b f d u j",
			tuple{"\xff\x00", "\xc3\x28", float32(math.MaxFloat32), float32(0.1), new(big.Int).SetUint64(math.MaxUint64), tuple{decimal("0.5")}},
			tuple{[]byte{0xfe}, []byte{}, 0, 0, 0, "[1]"}, tuple{"\xfd", "", 0, 0, 0, nil}, tuple{"\xfd", nil, 0, 0, 0, nil}, tuple{"nan", "", 0, math.NaN(), 0, nil})
		c.wantReasons(reasons, "no number NaN")
		c.wantRows("SELECT HEX(k), HEX(b), f > 3.4e38, d, u, j FROM t ORDER BY k", "FE  0 0 0 [1]|FF00 C328 1 0.1 18446744073709551615 [0.5]")
	},
	"clocks": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, clock DATETIME, fine DATETIME(3), day DATE)")
		late := time.Date(2026, 1, 31, 23, 59, 59, 999_900_000, time.UTC)
		c.wantReasons(c.write(sqlSink{}, "k clock fine day", tuple{1, late, late, late}, tuple{2, noon.UnixMilli(), "2026-01-31T12:00:00.25Z", noon.UnixMilli()},
			tuple{3, 260131120000, nil, nil}, tuple{4, "31 Jan 2026", nil, nil}), "may be Unix milliseconds or a date", "set time_format")
		c.wantReasons(c.write(sqlSink{Times: connector.Times{TimeFormat: "%d/%m/%Y %H:%M", TimeZone: "Asia/Shanghai"}}, "k clock fine day", tuple{5, "01/02/2026 08:00", noon, late}))
		c.wantRows("SELECT * FROM t ORDER BY k", "1 2026-01-31 23:59:59 2026-01-31 23:59:59.999 2026-01-31|"+
			"2 2026-01-31 12:00:00 2026-01-31 12:00:00.250 2026-01-31|5 2026-02-01 08:00:00 2026-01-31 20:00:00.000 2026-02-01")
	},
	"nothing is rounded": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, clock DATETIME, fine DATETIME(3), day DATE)")
		const late = "2026-01-31 23:59:59.9999999"
		c.wantReasons(c.write(sqlSink{}, "k clock fine day", tuple{2.0, late, late, late}, tuple{1.5, nil, nil, nil}, tuple{"1.5", nil, nil, nil}), "after the point", "after the point")
		c.wantRows("SELECT * FROM t", "2 2026-01-31 23:59:59 2026-01-31 23:59:59.999 2026-01-31")
	},
	"times that the server reads itself": func(c sqlCase) {
		c.execute("DROP TABLE IF EXISTS direct", "CREATE TABLE t (k INT PRIMARY KEY, stamp TIMESTAMP NULL, clock DATETIME, beside TIMESTAMP NULL, made DATETIME DEFAULT NOW())",
			"CREATE TABLE direct LIKE t")
		spellings := tuple{"2026-01-31 12:00:00", "2026-07-31T12:00:00", "2026/7/4 1:2:3", "2026-01-31", "26-01-31", 20260131, 20260731120000, "20260131", 260131, "0000-00-00 00:00:00"}
		if !strings.Contains(ask(c.T, c.db, "SELECT VERSION()"), "MariaDB") {
			spellings = append(spellings, "2026-01-31 12:00:00+08:00")
		}
		// Each spelling is written without an instant in its statement, and then with one.
		for round, beside := range []any{nil, noon} {
			var rows []tuple
			for i, spelling := range spellings {
				rows = append(rows, tuple{round*100 + i, spelling, spelling, beside})
				_, err := c.db.Exec("INSERT INTO direct (k, stamp, clock) VALUES (?, ?, ?)", round*100+i, spelling, spelling)
				fixture.Check(c.T, err)
			}
			c.wantReasons(c.write(sqlSink{}, "k stamp clock beside", rows...))
		}
		c.wantRows(`SELECT k, t.stamp, t.clock, t.made FROM direct d LEFT JOIN t USING (k)
			WHERE NOT (t.stamp <=> d.stamp AND t.clock <=> d.clock AND ABS(TIMESTAMPDIFF(MINUTE, t.made, d.made)) < 10)`, "")
	},
	"a table without transactions": func(c sqlCase) {
		c.execute("CREATE TABLE t (k INT PRIMARY KEY, n TINYINT) ENGINE MyISAM")
		sums := sqlSink{Sum: []string{"n"}}
		if c.exactlyOnce {
			c.writeUntil("exactly once needs transactions", "ALTER TABLE t ENGINE = InnoDB", sums, "k n", tuple{1, 1}, tuple{1, 2})
		} else {
			c.wantReasons(c.write(sums, "k n", tuple{1, 0}, tuple{1, 1}, tuple{2, 1000}, tuple{1, 2}), "Out of range")
		}
		c.wantRows("SELECT * FROM t", "1 3")
	},
}

func lookUpInMySQL(t *testing.T, db *sql.DB, at mysql.Server) {
	execute(t, db, "CREATE TABLE found (u BIGINT UNSIGNED PRIMARY KEY, d DECIMAL(30, 2), stamp TIMESTAMP NULL, clock DATETIME(3), day DATE)")
	execute(t, db, `INSERT INTO found VALUES (18446744073709551614, 0, NULL, NULL, NULL),
		(18446744073709551615, 1234567890123456789012.50, '2026-01-31 07:00:00', '2026-01-31 12:00:00.25', '2026-01-31')`)
	find := func(typed bool, condition string, argument any) string {
		return lookUp(t, "a", tuple{argument}, func(top *topology.Topology) *topology.BoltSpec {
			return mysql.AddLookup(top, "store", mysql.Lookup{Server: at, Query: "SELECT * FROM found WHERE " + condition,
				Arguments: []string{"a"}, Fields: []string{"u", "d", "stamp", "clock", "day"}, Typed: typed})
		})
	}
	want(t, "the row", find(false, "u = ?", new(big.Int).SetUint64(math.MaxUint64)),
		"big integer 18446744073709551615|string 1234567890123456789012.50|string 2026-01-31 07:00:00|string 2026-01-31 12:00:00.250|string 2026-01-31")
	want(t, "the typed row", find(true, "stamp = ?", noon),
		"big integer 18446744073709551615|decimal 1234567890123456789012.50|timestamp 2026-01-31T12:00:00Z|timestamp 2026-01-31T12:00:00.25Z|timestamp 2026-01-31T00:00:00Z")
	wantMatch(t, find(false, "stamp = ?", noon), "set typed: true")
}
