package nimbus

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/submit"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

func (n *running) idOf(name string) string {
	return call(n, storm.GetTopologySummaryByName, storm.NameArgs{Name: name}).ID
}

func TestRepliesAreMaskedAndAReplayIsNot(t *testing.T) {
	n := start(t, newCluster(t), conf.Config{"metrics.dsn": "shop:hush@tcp(db)/metrics"})
	args := n.submission("wc")
	args.JSONConf = `{"db.pwd": "hush", "headers": {"Authorization": "Bearer hush"}}`
	spout := args.Topology.Spouts["words"]
	spout.Common.JSONConf = `{"db.pass": "hush", "` + conf.SpoutReadsPeriods.Name + `": true}`
	spout.SpoutObject.Shell = &storm.ShellComponent{ExecutionCommand: "python3", Script: "main.py --password hush"}
	args.Topology.Spouts["words"] = spout
	call(n, storm.SubmitTopology, args)
	id := storm.IDArgs{ID: n.idOf("wc")}
	check(t, openState(t, n.cfg).ReportError(t.Context(), id.ID, "words", storm.ErrorInfo{Error: "cannot open shop:hush@tcp(db)/orders"}))

	for what, reply := range map[string]any{
		"Nimbus's configuration": call(n, storm.GetNimbusConf, thrift.Void{}),
		"the configuration":      call(n, storm.GetTopologyConf, id),
		"the user's spouts":      call(n, storm.GetUserTopology, id).Spouts["words"].Common.JSONConf,
		"the spout's command":    call(n, storm.GetTopology, id).Spouts["words"].SpoutObject,
		"the errors":             call(n, storm.GetTopologyInfo, id).Errors,
		"the last error":         call(n, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: id.ID}).IDToSpoutAggStats["words"].LastError,
	} {
		if text, _ := json.Marshal(reply); strings.Contains(string(text), "hush") || !strings.Contains(string(text), conf.Hidden) {
			t.Errorf("%s: %s", what, text)
		}
	}

	name, err := submit.Replay(t.Context(), n.client, "wc", time.Unix(1, 0), time.Unix(2, 0), nil)
	check(t, err)
	code, err := n.client.TopologyCode(t.Context(), n.idOf(name))
	check(t, err)
	if got := code.Spouts["words"]; !strings.Contains(got.Common.JSONConf, "hush") || *got.SpoutObject.Shell != *spout.SpoutObject.Shell {
		t.Errorf("the replay's spout has %s and runs %v", got.Common.JSONConf, got.SpoutObject.Shell)
	}
	if cfg := n.storedConf(name); cfg["db.pwd"] != "hush" {
		t.Errorf("the replay has the password %v", cfg["db.pwd"])
	}
}

func (n *running) storedConf(name string) conf.Config {
	n.t.Helper()
	cfg, err := n.client.TopologyConf(n.t.Context(), n.idOf(name))
	check(n.t, err)
	return cfg
}
