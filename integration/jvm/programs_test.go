package jvm

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/integration/internal/fixture"
)

// shadedJar compiles a main class from testdata/host, and packs it with the jars of a folder that the worker lacks.
func shadedJar(t *testing.T, worker fixture.Java, libraries, main string) string {
	dir := compile(t, worker.With(filepath.Join(libraries, "*")), strings.NewReplacer(), append(slices.Clone(scripted), "host/"+main)...)
	jars, _ := filepath.Glob(filepath.Join(libraries, "*.jar"))
	for _, jar := range jars {
		if provided, _ := filepath.Glob(filepath.Join(filepath.Dir(worker.ClassPath), filepath.Base(jar))); provided == nil {
			fixture.Unzip(t, jar, ".", dir)
		}
	}
	return fixture.Jar(t, dir)
}

// serveTree serves the pages /1 to /15, which link as a binary tree. The leaves link to a missing page and to a forbidden one.
func serveTree(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n, _ := strconv.Atoi(r.URL.Path[1:]); {
		case r.URL.Path == "/robots.txt":
			fmt.Fprint(w, "User-agent: *\nDisallow: /forbidden\n")
		case n < 1:
			http.NotFound(w, r)
		case n < 8:
			fmt.Fprintf(w, `<html><body>Seite für %d <a href="/%d">left</a> <a href="/%d">right</a></body></html>`, n, 2*n, 2*n+1)
		default:
			fmt.Fprintf(w, `<html><body>leaf %d <a href="/missing">m</a> <a href="/forbidden">f</a></body></html>`, n)
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestHostRunsStormCrawler(t *testing.T) {
	fixture.Slow(t, "test-java")
	crawler := fixture.Maven(t, "stormcrawler", fixture.Artifact{
		ID: "com.digitalpebble.stormcrawler:storm-crawler-core:2.4", Without: []string{"org.seleniumhq.selenium:*", "org.apache.logging.log4j:*", "org.slf4j:*", "org.yaml:*"},
	}, fixture.Artifact{ID: "com.google.guava:guava:31.1-jre"}) // StormCrawler would get Guava through Selenium.
	compareOnStorm(t, "2.8.3", "", func(c *comparison, classes fixture.Java) {
		jar, site := shadedJar(t, classes, crawler, "Crawl.java"), serveTree(t)
		c.compare(func() {
			c.submit(jar, "Crawl", c.findings, site+"/1")
			c.untilFound(map[string]int{"page": 15, "status FETCHED": 15, "status DISCOVERED": 16, "status FETCH_ERROR": 1, "status ERROR": 1})
		})
	})
}

func TestHostRunsKafkaSpout(t *testing.T) {
	fixture.Slow(t, "test-java")
	broker, libraries := fixture.Kafka(t), filepath.Dir(fixture.StormKafkaWorker(t).ClassPath)
	compareOnStorm(t, "2.8.3", "", func(c *comparison, classes fixture.Java) {
		kafka := fixture.StartKafka(t, broker, fixture.NewIdentity(t))
		client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
		fixture.Check(t, err)
		defer client.Close()
		admin := kadm.NewClient(client)
		kafka.Until("it creates the topic", func() bool { _, err := admin.CreateTopic(t.Context(), 2, 1, nil, "words"); return err == nil })
		const records = 40
		for n := range records {
			record := &kgo.Record{Topic: "words", Partition: int32(n % 2), Value: fmt.Append(nil, "word", n)}
			if n == 11 {
				record.Value = []byte("stuck")
			}
			fixture.Check(t, client.ProduceSync(t.Context(), record).FirstErr())
		}
		jar := shadedJar(t, classes, libraries, "KafkaWords.java")
		c.compare(func() {
			c.submit(jar, "KafkaWords", c.findings, fixture.KafkaAddr)
			c.untilFound(map[string]int{"record": 2 * records})
			fixture.Until(t, "all is committed but the stuck record and those behind it", func() bool {
				offsets, _ := admin.FetchOffsets(t.Context(), filepath.Base(c.findings))
				return offsets["words"][0].At == 20 && offsets["words"][1].At == 5
			})
		})
		c.start("ui")
		c.untilMetrics(`gale_spout_lag\{[^\n]*\} 15\n`)
	})
}

// TestHostRunsStormStarter runs the examples whose results are not random, from the jar that Apache has published.
func TestHostRunsStormStarter(t *testing.T) {
	fixture.Slow(t, "test-java")
	jar := starterJar(t)
	compareOnStorm(t, "1.2.4", "", func(c *comparison, _ fixture.Java) {
		c.start("drpc")
		fixture.Until(t, "the DRPC server listens", fixture.Listens(net.JoinHostPort("127.0.0.1", "3772")))
		c.compare(func() {
			c.submit(jar, starterPackage+"BasicDRPCTopology", "exclamation")
			c.untilPrints(`hello!`, "drpc-client", "-f", "exclamation", "hello")
			c.kill("exclamation")
			c.submit(jar, starterPackage+"ReachTopology", "reach")
			c.untilPrints(`16`, "drpc-client", "-f", "reach", "foo.com/blog/1")
			fixture.WriteFile(t, c.findings, fixture.Run(t, c.command("drpc-client", "-f", "reach", "engineering.twitter.com/blog/5", "tech.backtype.com/blog/123", "none")))
		})
	})
}
