package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/storm"
)

// request returns the answer to a request that must succeed. A path is one of the API on port 8080.
func request(t *testing.T, method, path, body string) string {
	t.Helper()
	text, err := tryRequest(t, method, path, body)
	fixture.Check(t, err)
	return text
}

func tryRequest(t *testing.T, method, path, body string) (string, error) {
	if !strings.HasPrefix(path, "http:") {
		path = uiHome + "api/v1/" + path
	}
	req, err := http.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))
	fixture.Check(t, err)
	req.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.2000s", path, response.Status, text)
	}
	return string(text), err
}

func TestStormsUIShowsARunningTopology(t *testing.T) {
	fixture.Slow(t, "test-extended")
	const version = "1.2.4"
	classes, python, scripts := fixture.StormLine(t, version), filepath.Join(fixture.Streamparse(t), "python"), stormPyScripts(t)
	withCluster(t, func(c *testCluster) {
		ui := fixture.Start(t, "Storm's UI", classes.With(c.dir).With("testdata/ui").Command(
			"-Dstorm.home="+t.TempDir(), "-Dstorm.options=worker.profiler.enabled=true", "org.apache.storm.ui.core"))
		fixture.Start(t, "gale ui", c.command("ui", "-c", "ui.port=8081"))
		out := t.TempDir()
		client := startStockClient(t, version, classes, c.dir, "-Dstorm.jar="+jarOfScripts(t, scripts))
		client.run([]string{"jar", "words", python, out}, "succeeded", "")
		ui.Until("it serves", func() bool {
			_, err := tryRequest(t, "GET", "cluster/configuration", "")
			return err == nil
		})
		acks := func() int {
			journal, _ := os.ReadFile(filepath.Join(out, "spout"))
			return strings.Count(string(journal), "ack\n")
		}
		fixture.Until(t, "the spout has acks", func() bool { return acks() >= 20 })

		// Once the spout rests, the UI must show exactly what the spout itself has seen.
		top := "topology/" + ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: "words"}).ID
		request(t, "POST", top+"/deactivate", "")
		var trees int
		fixture.Until(t, "the UI counts each ack, and five words for each", func() bool {
			var page struct {
				Spouts []struct{ Emitted, Acked int }
				Bolts  []struct{ Executed int }
			}
			fixture.Check(t, json.Unmarshal([]byte(request(t, "GET", top+"?window=600", "")), &page))
			trees = page.Spouts[0].Emitted
			return trees == acks() && page.Spouts[0].Acked == trees && page.Bolts[0].Executed+page.Bolts[1].Executed == 6*trees
		})

		untilStatus(t, ownAPI+"cluster/summary", http.StatusOK)
		wantSameReply(t, "POST", top+"/deactivate", "")
		wantSameReply(t, "POST", top+"/debug/enable/25", "")
		wantSameReply(t, "POST", top+"/component/count/debug/enable/5", "")
		wantSameReply(t, "POST", top+"/logconfig", `{"namedLoggerLevels": {"ROOT": {"target_level": "WARN", "timeout": 600}}}`)
		slot := c.work().Directive.Assignment.Slots[0]
		words := fmt.Sprintf(`"executed":%d\b`, 5*trees)
		for path, patterns := range map[string][]string{
			"cluster/summary":              {`"supervisors":2\b`, `"slotsUsed":2\b`, `"tasksTotal":6\b`},
			"nimbus/summary":               {`"status":"Leader"`},
			"supervisor/summary":           {`"slotsTotal":2\b`},
			"supervisor?host=" + slot.Host: {`"topologyName":"words"`},
			"topology/summary":             {`"status":"INACTIVE"`, `"replicationCount":1\b`},
			"history/summary":              {`words-1-`},
			"topology-workers" + top[8:]:   {fmt.Sprint(`"port":`, slot.Port)},
			top:                            {words, `"debug":true`, `"samplingPct":25`, `"lastError":"an error for the record"`, `"windowPretty":"10m 0s"`},
			top + "?sys=true":              {`"boltId":"__acker"`},
			top + "/component/count":       {words, `"component":"split"`, `an error for the record`},
			top + "/component/sentences":   {fmt.Sprintf(`"acked":%d\b`, trees), `"completeLatency":"[0.]*[1-9]`},
			top + "/metrics":               {fmt.Sprintf(`"value":%d\b`, 5*trees)},
			top + "/visualization":         {`"split"`, fmt.Sprintf(`:%d\b`, 5*trees)},
			top + "/visualization-init":    {`":stream":"__ack_init"`},
			top + "/logconfig":             {`"target_level":"WARN"`},
			top + "/lag":                   {`^\{\}$`},
		} {
			wantMatch(t, request(t, "GET", path, ""), patterns...)
			if strings.HasSuffix(path, "-init") {
				// Without sys, 1.2.4 lists the streams into the ackers too.
				wantMatch(t, request(t, "GET", ownAPI+path+"?sys=true", ""), patterns...)
				continue
			}
			wantSameReply(t, "GET", path, "")
		}
		for _, path := range []string{"cluster/configuration", top + "?window=600", top + "/metrics?sys=1", top + "/component/split?window=10800"} {
			wantSameReply(t, "GET", path, "")
		}
		for _, action := range []string{"dumpjstack/%s:%d", "dumpheap/%s:%d", "dumpprofile/%s:%d", "stop/%s:%d", "start/%s:%d/10"} {
			wantSameReply(t, "GET", top+"/profiling/"+fmt.Sprintf(action, slot.Host, slot.Port), "")
		}
		wantSameReply(t, "GET", top+"/component/count", "")
		wantMatch(t, request(t, "GET", top+"/component/count", ""), `"profilerActive":\[\{`)

		wantSameReply(t, "POST", top+"/activate", "")
		fixture.Until(t, "the spout runs again", func() bool { return acks() > trees })
		request(t, "POST", top+"/rebalance/0", `{"rebalanceOptions": {"numWorkers": 1}}`)
		c.untilSummary("words", "ACTIVE", 1)
		request(t, "POST", top+"/kill/0", "")
		c.untilCleared()
	})
}
