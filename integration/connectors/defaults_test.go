package connectors

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/model/workerlink"
)

const (
	revenuePackage = "./integration/internal/revenue"
	salePartitions = 4
)

// sales writes orders and payments for the revenue program, and sums them itself.
type sales struct {
	broker
	db     *sql.DB
	random *rand.Rand
	next   int
	// want has the orders and the cents of each minute and region.
	want map[string][2]int64
}

// Sale n is ordered n tenths of a second after noon, and paid up to three seconds later.
func orderTime(n int) time.Time { return noon.Add(time.Duration(n) * 100 * time.Millisecond) }

// write adds a backlog, one partition after the other. Kafka's own times are those of the present.
func (s *sales) write(count int) {
	var records [2 * salePartitions][]*kgo.Record
	for end := s.next + count; s.next < end; s.next++ {
		region, cents := fmt.Sprint("region ", s.random.IntN(7)), s.random.Int64N(10_000)
		ordered := orderTime(s.next)
		paid := ordered.Add(time.Duration(s.random.IntN(3000)) * time.Millisecond)
		for i, value := range []string{
			fmt.Sprintf(`{"at": %q, "region": %q}`, ordered.Format(time.RFC3339Nano), region),
			fmt.Sprintf(`{"at": %q, "cents": %d}`, paid.Format(time.RFC3339Nano), cents),
		} {
			partition := s.random.IntN(salePartitions)
			at := &records[i*salePartitions+partition]
			*at = append(*at, &kgo.Record{Topic: []string{"orders", "payments"}[i], Partition: int32(partition), Key: fmt.Append(nil, s.next), Value: []byte(value)})
		}
		key := fmt.Sprint(paid.Truncate(time.Minute).Unix(), " ", region)
		s.want[key] = [2]int64{s.want[key][0] + 1, s.want[key][1] + cents}
	}
	for _, partition := range records {
		fixture.Check(s.t, s.client.ProduceSync(s.t.Context(), partition...).FirstErr())
	}
}

func (s *sales) stored() map[string][2]int64 {
	rows, err := s.db.Query("SELECT CONCAT(minute, ' ', region), orders, cents FROM revenue")
	fixture.Check(s.t, err)
	defer rows.Close()
	got := map[string][2]int64{}
	for rows.Next() {
		var key string
		var sums [2]int64
		fixture.Check(s.t, rows.Scan(&key, &sums[0], &sums[1]))
		got[key] = sums
	}
	fixture.Check(s.t, rows.Err())
	return got
}

// untilBusy adds a backlog, and waits until the first rows come of it.
func (s *sales) untilBusy() {
	s.t.Helper()
	first := orderTime(s.next).Unix()
	s.write(20_000)
	fixture.Until(s.t, "new rows come", func() bool { return ask(s.t, s.db, "SELECT COUNT(*) FROM revenue WHERE minute > ?", first) != "0" })
}

func workerPids(t *testing.T) (pids []int) {
	for _, p := range fixture.Processes(t) {
		if p.Getenv(workerlink.SpecEnv) != "" {
			pids = append(pids, p.Pid)
		}
	}
	return pids
}

// TestDefaultsLoseNothing runs on Apache Kafka among the slow tests, and otherwise on a broker in this process.
func TestDefaultsLoseNothing(t *testing.T) {
	fixture.Build(t, revenuePackage)
	sumRevenue(t, revenuePackage)
}

func TestDefaultsLoseNothingInPython(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	fixture.Need(t, "python3")
	sumRevenue(t, "examples/revenue/app.py")
}

func sumRevenue(t *testing.T, source string) {
	gale := fixture.Gale(t)
	fixture.Need(t, "mariadb-install-db")
	startKafka := func(id fixture.Identity) {
		cluster, err := kfake.NewCluster(kfake.Ports(9092))
		fixture.Check(t, err)
		t.Cleanup(cluster.Close)
	}
	if os.Getenv("GALE_SLOW_TESTS") != "" {
		classes := fixture.Kafka(t)
		startKafka = func(id fixture.Identity) { fixture.StartKafka(t, classes, id) }
	}
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		startKafka(id)
		client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
		fixture.Check(t, err)
		defer client.Close()
		s := &sales{broker: broker{t: t, client: client, admin: kadm.NewClient(client)}, random: rand.New(rand.NewPCG(1, 0)), want: map[string][2]int64{}}
		for _, topic := range []string{"orders", "payments"} {
			fixture.Until(t, "there is the topic "+topic, func() bool {
				_, err := s.admin.CreateTopic(t.Context(), salePartitions, 1, nil, topic)
				return err == nil
			})
		}
		_, s.db = fixture.StartMariaDB(t, id)
		execute(t, s.db, "CREATE TABLE revenue (minute BIGINT, region VARCHAR(20), orders BIGINT, cents BIGINT, PRIMARY KEY (minute, region))")
		t.Setenv("MYSQL_PASSWORD", fixture.Password)
		s.throughEveryChange(gale, source)
	})
}

func (s *sales) throughEveryChange(gale, source string) {
	t, dir := s.t, s.t.TempDir()
	run := func(args ...string) string { return fixture.Run(t, galeCommand(t, gale, args...)) }
	startDev := func() *fixture.Process {
		dev := fixture.Start(t, "gale dev", exec.Command(gale, "dev", "--dir", dir))
		dev.UntilPrinted("Nimbus is ready")
		return dev
	}
	// replacing waits until all workers that ran before a change are gone.
	replacing := func(change func()) func() {
		return func() {
			before := workerPids(t)
			change()
			fixture.Until(t, "the workers have ended", func() bool {
				return !slices.ContainsFunc(workerPids(t), func(pid int) bool { return slices.Contains(before, pid) })
			})
		}
	}
	s.write(50_000)
	dev := startDev()
	run("submit", source, "revenue")
	killWorker := func() { fixture.Check(t, syscall.Kill(workerPids(t)[0], syscall.SIGKILL)) }
	for _, change := range []func(){
		killWorker,
		replacing(func() { run("rebalance", "revenue", "-w", "0", "-n", "2") }),
		killWorker,
		replacing(func() { run("scale", "revenue", "-w", "0", "orders=3", "payments=5", "join=3", "sum=1") }),
		replacing(func() { run("update", "revenue", source, "--settle", "1") }),
		replacing(func() {
			dev.Signal(syscall.SIGTERM)
			_ = dev.Wait()
			dev = startDev()
		}),
		func() {
			replacing(func() { run("kill", "revenue", "-w", "0") })()
			wantMatch(t, run("submit", source, "revenue"), "Resuming from the last checkpoint of revenue-")
		},
	} {
		s.untilBusy()
		change()
	}
	s.untilBusy()

	// The sales of five more minutes close all windows before them.
	want, last := maps.Clone(s.want), orderTime(s.next).Truncate(time.Minute).Unix()
	s.write(3000)
	maps.DeleteFunc(want, func(key string, _ [2]int64) bool { return key >= fmt.Sprint(last) })
	fixture.Until(t, "all is committed", func() bool { return s.committed("revenue") == 2*int64(s.next) })
	fixture.Until(t, "the last minute is stored", func() bool { return ask(t, s.db, "SELECT COUNT(*) FROM revenue WHERE minute = ?", last+60) == "7" })
	got := s.stored()
	total := len(want)
	maps.DeleteFunc(want, func(key string, sums [2]int64) bool { return got[key] == sums })
	if len(want) > 0 {
		t.Errorf("%d of %d rows are missing or wrong: %.500v", len(want), total, fmt.Sprint(want))
	}
	wantMatch(t, run("dead-letters", "revenue", "--json"), `^\s*$`)
	t.Logf("%d sales in %d rows", s.next, total)
}
