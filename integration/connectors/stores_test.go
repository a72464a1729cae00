package connectors

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	redisclient "github.com/redis/go-redis/v9"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/elastic"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/connector/redis"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestConnectorRedis(t *testing.T) {
	fixture.Need(t, "redis-server")
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		server := fixture.StartRedis(t, id)
		client := redisclient.NewClient(&redisclient.Options{Addr: fixture.RedisAddr, Password: fixture.Password, TLSConfig: id.Client})
		defer client.Close()
		fixture.Check(t, client.Set(t.Context(), "row:4321", "no hash", 0).Err())
		at := redis.Server{Addresses: []string{fixture.RedisAddr}, TLS: &connector.TLS{CA: id.Certificate}}
		at.Password = connector.Secret("file:" + fixture.WriteFile(t, filepath.Join(t.TempDir(), "password"), "\uFEFF"+fixture.Password+"\r\n"))

		r := throughRestart(t, server, numbers{end: 5000}, func(top *topology.Topology) *topology.BoltSpec {
			return redis.AddSink(top, "store", redis.Sink{Server: at, Command: []string{"HSET", "row:${n}", "text", "${text}"}})
		})
		wantDead(t, r, "WRONGTYPE", 4321)
		want(t, "keys", client.DBSize(t.Context()).Val(), 5000)

		r = storeNumbers(t, numbers{end: 5002}, func(top *topology.Topology) *topology.BoltSpec {
			return redis.AddLookup(top, "store", redis.Lookup{Server: at, Command: []string{"HGET", "row:${n}", "text"}, Fields: []string{"n", "reply"}})
		})
		wantDead(t, r, "WRONGTYPE", 4321)
		wantAnswers(t, r.Emitted("store"), 5001, func(n int) bool { return n < 5000 })
	})
}

// wantAnswers checks tuples of a number and of its text, which is null unless it is stored.
func wantAnswers(t *testing.T, answers [][]topology.Value, count int, stored func(n int) bool) {
	t.Helper()
	want(t, "answers", len(answers), count)
	for _, a := range answers {
		if stored(a[0].Int()) && a[1].String() != awkward || !stored(a[0].Int()) && a[1].Kind() != topology.KindNull {
			t.Fatalf("an answer is %q", a)
		}
	}
}

func ask(t *testing.T, db *sql.DB, query string, args ...any) (answer string) {
	t.Helper()
	fixture.Check(t, db.QueryRow(query, args...).Scan(&answer))
	return answer
}

func execute(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	fixture.Check(t, err)
}

func TestConnectorMySQL(t *testing.T) {
	fixture.Need(t, "mariadb-install-db")
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		server, db := fixture.StartMariaDB(t, id)
		at := mysql.Server{Address: fixture.MariaDBAddr, Database: "shop", User: "gale", Password: password, TLS: &connector.TLS{CA: id.Certificate}}
		source := numbers{end: 5000, text: except(2000, topology.String(strings.Repeat("long", 100)))}

		execute(t, db, "CREATE TABLE `odd ``name` (n BIGINT PRIMARY KEY, text VARCHAR(100))")
		execute(t, db, "INSERT INTO `odd ``name` VALUES (7, 'old')")
		r := throughRestart(t, server, source, func(top *topology.Topology) *topology.BoltSpec {
			return mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "odd `name"})
		})
		wantDead(t, r, "Data too long", 2000, 4000)
		r = storeNumbers(t, numbers{end: 5001}, func(top *topology.Topology) *topology.BoltSpec {
			return mysql.AddLookup(top, "store", mysql.Lookup{Server: at, Query: "SELECT text AS found FROM `odd ``name` WHERE n = ? AND text = ?",
				Arguments: []string{"n", "text"}, Fields: []string{"n", "found"}})
		})
		wantAnswers(t, r.Emitted("store"), 5001, func(n int) bool { return n != 2000 && n != 4000 && n != 5000 })

		// Both tasks add to one row, and a bolt before them crashes now and then.
		execute(t, db, "CREATE TABLE sums (text VARCHAR(100) PRIMARY KEY, n BIGINT)")
		throughRestart(t, server, source, func(top *topology.Topology) *topology.BoltSpec {
			top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 50)
			mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "sums", Sum: []string{"n"}}).From("shaky", topology.Shuffle()).Parallelism(2)
			return addShaky(top, 1000).Emits("n", "text")
		})
		want(t, "the sum", ask(t, db, "SELECT n FROM sums WHERE text = ?", awkward), fmt.Sprint(4999*5000/2-6000))
		want(t, "the rejected", ask(t, db, "SELECT GROUP_CONCAT(JSON_VALUE(content, '$.n') ORDER BY content) FROM gale_rejected"), "2000,4000")
		want(t, "staged batches", ask(t, db, "SELECT COUNT(*) FROM gale_staged"), "0")
		storedMySQL(t, db, at)
		wrongColumn(t, db, at)
		wrongColumnExactlyOnce(t, db, at)
	})
}

// wrongColumn has the server reject every row until its table is fixed, and two rows after that.
func wrongColumn(t *testing.T, db *sql.DB, at mysql.Server) {
	execute(t, db, "CREATE TABLE mended (n BIGINT PRIMARY KEY, text BIGINT)")
	source := numbers{end: 1221, acked: new(atomic.Int64), text: except(500, topology.String(strings.Repeat("long", 100)))}
	top, log := source.addTo(topology.New()), &logWatcher{TB: t, pattern: regexp.MustCompile(`rejected \d+ tuples in a row.*Incorrect integer value`)}
	mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "mended"}).From("numbers", topology.Shuffle())
	fix := sync.OnceFunc(func() {
		want(t, "acked while all are rejected", source.acked.Load(), 0)
		execute(t, db, "ALTER TABLE mended MODIFY text VARCHAR(100)")
	})
	r := workertest.Run(log, top, workertest.Unrecorded(), workertest.Timeout(runTimeout), workertest.Until(func() bool {
		if log.matched.Load() {
			fix()
		}
		return false
	}))
	want(t, "the rows", ask(t, db, "SELECT COUNT(*) FROM mended"), "1219")
	var positions []string
	for _, letter := range r.DeadLetters {
		wantMatch(t, letter.Reason, "Data too long")
		positions = append(positions, letter.Positions...)
	}
	want(t, "the dead letters", fmt.Sprint(slices.Sorted(slices.Values(positions))), "[message id 1000 message id 500]")
}

// wrongColumnExactlyOnce sends fewer rows than the limit on consecutive rejections, which applies once a table has accepted some.
func wrongColumnExactlyOnce(t *testing.T, db *sql.DB, at mysql.Server) {
	execute(t, db, "CREATE TABLE staged (n BIGINT PRIMARY KEY, text BIGINT)")
	top, log := numbers{end: 20}.addTo(topology.New().ExactlyOnce()), &logWatcher{TB: t, pattern: regexp.MustCompile(`rejected \d+ rows in a row`)}
	mysql.AddSink(top, "store", mysql.Sink{Server: at, Table: "staged"}).From("numbers", topology.Shuffle())
	fix := sync.OnceFunc(func() { execute(t, db, "ALTER TABLE staged MODIFY text VARCHAR(100)") })
	workertest.Run(log, top, workertest.Unrecorded(), workertest.AllowCrashes(), workertest.Timeout(runTimeout), workertest.Until(func() bool {
		if log.matched.Load() {
			fix()
		}
		return false
	}))
	want(t, "the staged rows", ask(t, db, "SELECT COUNT(*) FROM staged"), "20")
}

func TestConnectorOpenSearch(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	prefix := fixture.Conda(t, "opensearch", "opensearch=3.5.0")
	fixture.Sandbox(t, func() {
		call := func(method, path, body string) (status int, answer string) {
			request, err := http.NewRequest(method, "http://127.0.0.1:9200"+path, strings.NewReader(body))
			fixture.Check(t, err)
			request.Header.Set("Content-Type", "application/json")
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return 0, err.Error()
			}
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			return response.StatusCode, string(text)
		}
		dir := t.TempDir()
		homes, _ := filepath.Glob(filepath.Join(prefix, "*", "opensearch*", "config", "opensearch.yml"))
		if len(homes) != 1 {
			t.Fatalf("the package has the configurations %q", homes)
		}
		fixture.Check(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Dir(homes[0]))))
		fixture.WriteFile(t, filepath.Join(dir, "config", "jvm.options"), "-Xmx512m\n-XX:TieredStopAtLevel=1\n-XX:+UseSerialGC\n-javaagent:agent/opensearch-agent.jar\n--add-opens=java.base/java.nio=ALL-UNNAMED\n")
		server := fixture.StartServer(t, "opensearch", func() *exec.Cmd {
			cmd := exec.Command(filepath.Join(filepath.Dir(filepath.Dir(homes[0])), "bin", "opensearch"), "-Ediscovery.type=single-node",
				"-Epath.data="+dir+"/data", "-Epath.logs="+dir, "-Ecluster.routing.allocation.disk.threshold_enabled=false")
			cmd.Env = append(os.Environ(), "OPENSEARCH_JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"), "OPENSEARCH_PATH_CONF="+filepath.Join(dir, "config"), "OPENSEARCH_TMPDIR="+dir)
			fixture.NotAsRoot(cmd)
			return cmd
		}, func() bool {
			status, _ := call(http.MethodGet, "/_cluster/health?wait_for_status=yellow&timeout=1s", "")
			return status == http.StatusOK
		})
		status, answer := call(http.MethodPut, "/rows", `{"mappings": {"properties": {"text": {"type": "keyword"}}}}`)
		want(t, answer, status, http.StatusOK)

		source := numbers{end: 5000, text: except(2000, topology.Map(topology.String("no"), topology.String("keyword")))}
		s := elastic.Sink{URLs: []string{"http://127.0.0.1:9", "http://127.0.0.1:9200"}, Index: "rows", ID: "row \"${n}\""}
		add := func(top *topology.Topology) *topology.BoltSpec { return elastic.AddSink(top, "store", s) }
		r := throughRestart(t, server, source, add)
		wantDead(t, r, "mapper_parsing_exception", 2000, 4000)
		call(http.MethodPost, "/rows/_refresh", "")
		text, _ := json.Marshal(awkward)
		_, answer = call(http.MethodPost, "/rows/_count", `{"query": {"term": {"text": `+string(text)+`}}}`)
		wantMatch(t, answer, `"count":4998,`)

		openSearchFaults(t, call)
		openSearchDocuments(t, call)

		// This build of OpenSearch has no security plugin.
		id := fixture.NewIdentity(t)
		s = elastic.Sink{URLs: []string{startGateway(t, id, "http://127.0.0.1:9200", func(*http.Request) {})}, Index: "gated", User: "gale", Password: password}
		wantRefused(t, "certificate", add)
		s.TLS = &connector.TLS{CA: id.Certificate}
		storeNumbers(t, numbers{end: 100}, add)
		call(http.MethodPost, "/gated/_refresh", "")
		_, answer = call(http.MethodGet, "/gated/_count", "")
		wantMatch(t, answer, `"count":100,`)
		s.Password = wrongPassword
		wantRefused(t, "answers 401", add)
	})
}
