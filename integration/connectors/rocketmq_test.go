package connectors

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/rocketmq"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const firstBroker, secondBroker = 10911, 10921

type rocket struct {
	rocketmq.Cluster
	nameServer, broker *fixture.Server
}

func TestConnectorRocketMQ(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	classes, gale := fixture.RocketMQ(t), fixture.Gale(t)
	fixture.Sandbox(t, func() {
		id := fixture.NewIdentity(t)
		r := rocket{Cluster: rocketmq.Cluster{NameServers: []string{"127.0.0.1:9", fixture.NameServerAddr}, TLS: &connector.TLS{CA: id.Certificate}, User: "gale", Password: password}}
		r.nameServer, r.broker = fixture.StartNameServer(t, classes, id), fixture.StartRocketBroker(t, classes, id, "broker-m", firstBroker)
		client, home := classes.Compile(t, "testdata/RocketClient.java", "testdata/Helper.java"), t.TempDir()
		fixture.StartServer(t, "client", func() *exec.Cmd {
			return client.Command("-Xmx256m", "-Duser.home="+home, "-Drocketmq.namesrv.addr="+fixture.NameServerAddr, "RocketClient", fixture.Password)
		}, fixture.Listens(helperAddr))

		t.Run("sink", r.sink)
		t.Run("starts and tags", r.starts)
		t.Run("by name", func(t *testing.T) { r.byName(t, gale) })
		t.Run("brokers come and go", func(t *testing.T) {
			r.spout(t, func() { fixture.StartRocketBroker(t, classes, id, "broker-a", secondBroker) })
		})
	})
}

// createQueues gives a topic three queues on a broker, and waits until it has so many in all.
func createQueues(t *testing.T, topic string, port, all int) {
	t.Helper()
	untilJava(t, "", "create", topic, number(port))
	untilJava(t, number(all), "queues", topic)
}

// bodyOf is what RocketClient puts.
func bodyOf(n int) string {
	if n%100 == 0 {
		return strings.Repeat("风暴"+number(n), 2000)
	}
	return "风暴" + number(n)
}

func (r rocket) sink(t *testing.T) {
	createQueues(t, "written", firstBroker, 3)
	s := rocketmq.Sink{Cluster: r.Cluster, Topic: "written", Key: "n", Value: "text", Tag: "tag${n}"}
	add := func(top *topology.Topology) *topology.BoltSpec { return rocketmq.AddSink(top, "store", s) }
	result := throughRestart(t, r.broker, numbers{end: 5000, text: except(2000, topology.String(strings.Repeat("long", 150_000)))}, add)
	wantDead(t, result, "size exceeded", 2000, 4000)
	// A restarted broker takes writes before the name server knows of it.
	untilJava(t, "3", "queues", "written")
	written := slices.Sorted(slices.Values(java(t, "read", "written")))
	for n := range 5000 {
		if _, found := slices.BinarySearch(written, fmt.Sprintf("%d tag%[1]d true %s", n, awkward)); found != (n != 2000 && n != 4000) {
			t.Fatalf("%d is not as it should be among %d messages such as %.200q", n, len(written), written[0])
		}
	}

	s.Key = "text"
	wantDead(t, storeNumbers(t, numbers{end: 3, text: except(2, topology.String("k\x02DELAY\x013"))}, add), "cannot hold the bytes", 2)
	s.Password = wrongPassword
	wantRefused(t, "signature", add)
	s.Topic = "absent"
	wantRefused(t, "mqadmin updateTopic", add)
	s.TLS = &connector.TLS{CA: fixture.NewIdentity(t).Certificate}
	wantRefused(t, "certificate", add)
}

// keysOf checks tuples of key and value, and returns the keys in order.
func keysOf(t *testing.T, tuples [][]topology.Value) (keys []int) {
	t.Helper()
	for _, tuple := range tuples {
		n, err := strconv.Atoi(tuple[0].String())
		keys = append(keys, n)
		if err != nil || tuple[1].String() != bodyOf(n) {
			t.Fatalf("a tuple is %.200q", fmt.Sprint(tuple))
		}
	}
	slices.Sort(keys)
	return keys
}

func wantKeys(t *testing.T, got []int, first, end int, keep func(n int) bool) {
	t.Helper()
	var all []int
	for n := first; n < end; n++ {
		if keep == nil || keep(n) {
			all = append(all, n)
		}
	}
	if !slices.Equal(got, all) {
		t.Errorf("want %d keys from %d on, and got %d: %.300s", len(all), first, len(got), fmt.Sprint(got))
	}
}

// nextMillisecond returns a time that no message stored so far has reached.
func nextMillisecond(t *testing.T) time.Time {
	next := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	fixture.Until(t, "the clock moves", func() bool { return time.Now().After(next) })
	return next
}

func (r rocket) starts(t *testing.T) {
	createQueues(t, "old", firstBroker, 3)
	java(t, "put", "old", "0", "90")
	from := nextMillisecond(t)
	java(t, "put", "old", "90", "180")
	until := nextMillisecond(t)
	java(t, "put", "old", "180", "270")

	s := rocketmq.Spout{Cluster: r.Cluster, Topics: []string{"old"}, Group: "tagged", Tags: []string{"Aa", "none"}}
	s.Fields = []string{"key", "value", "tag", "partition"}
	read := func(prepare func(*topology.Topology), committed string) [][]topology.Value {
		top := topology.New()
		rocketmq.AddSpout(top, "in", s).Parallelism(2)
		prepare(top)
		result := workertest.Run(t, top, workertest.Timeout(runTimeout), workertest.Until(func() bool {
			return committed != "" && javaSays(committed, "committed", "old", s.Group)
		}))
		want(t, "errors", strings.Join(result.Errors, "\n"), "")
		return result.Emitted("in")
	}
	plain := func(*topology.Topology) {}
	tagged := read(plain, "270")
	wantKeys(t, keysOf(t, tagged), 0, 270, func(n int) bool { return n%3 == 0 })
	wantMatch(t, fmt.Sprint(tagged[0][2:]), `^\[Aa broker-m/[012]\]$`)

	java(t, "put", "old", "270", "279")
	s.Tags = nil
	wantKeys(t, keysOf(t, read(plain, "279")), 270, 279, nil)

	s.Group = "stored"
	wantKeys(t, keysOf(t, read(func(top *topology.Topology) { resumeFrom(t, top, "rocketmq-positions.json") }, "279")), 180, 279, nil)

	s.From, s.Until = connector.At(from), until
	wantKeys(t, keysOf(t, read(plain, "")), 90, 180, nil)
}

// spout reads exactly once, while a broker is added whose name sorts first, and the other servers are killed.
func (r rocket) spout(t *testing.T, addBroker func()) {
	createQueues(t, "growing", firstBroker, 3)
	java(t, "put", "growing", "0", "600")
	top := topology.New().ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 200)
	s := rocketmq.Spout{Cluster: r.Cluster, Topics: []string{"growing"}, Group: "growing", Reading: connector.Reading{Fields: []string{"key", "value"}}}
	rocketmq.AddSpout(top, "in", s).Parallelism(2)
	addShaky(top, 150).From("in", topology.Shuffle()).Emits("key", "value")
	var flows atomic.Bool
	top.BoltFunc("watch", func(topology.Tuple, *topology.Collector) error { flows.Store(true); return nil }).From("in", topology.Shuffle())

	changed := false
	result := workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes(), workertest.Timeout(2*runTimeout), workertest.Until(func() bool {
		if !changed && flows.Load() {
			changed = true
			r.broker.Kill()
			r.nameServer.Restart()
			r.broker.Restart()
			addBroker()
			createQueues(t, "growing", secondBroker, 6)
			java(t, "put", "growing", "600", "1200")
		}
		return changed && javaSays("1200", "committed", "growing", "growing")
	}))
	wantKeys(t, keysOf(t, result.Emitted("shaky")), 0, 1200, nil)
}

func (r rocket) byName(t *testing.T, gale string) {
	createQueues(t, "words", firstBroker, 3)
	createQueues(t, "copied", firstBroker, 3)
	java(t, "put", "words", "7", "8")
	const cluster = `name_servers: ["` + fixture.NameServerAddr + `"], user: gale, password: "env:PASSWORD"`
	submitFlux(t, gale, `
spouts: [{id: in, className: gale.connector.rocketmq, constructorArgs: [{`+cluster+`, topics: [words], group: copy}]}]
bolts: [{id: out, className: gale.connector.rocketmq, constructorArgs: [{`+cluster+`, topic: copied}]}]
streams: [{from: in, to: out, grouping: {type: SHUFFLE}}]`)
	untilJava(t, `null null false {"topic":"words","partition":"broker-m/2","offset":0,"key":"7","value":"\u98ce\u66b47"}`, "read", "copied")
	fixture.Run(t, galeCommand(t, gale, "kill", "flux", "-w", "0"))
}
