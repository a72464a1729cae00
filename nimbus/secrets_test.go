package nimbus

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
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
	check(t, openState(t, n.cfg).Errors.Report(t.Context(), id.ID, "words", storm.ErrorInfo{Error: "cannot open shop:hush@tcp(db)/orders"}))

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

	name, err := submit.Replay(t.Context(), n.client, "wc", submit.Period{From: time.Unix(1, 0), To: time.Unix(2, 0)}, nil)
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

func TestOtherUsersCannotReachNimbusFiles(t *testing.T) {
	cfg := newCluster(t)
	dir := conf.StormLocalDir.Get(cfg)
	for _, leftOpen := range []string{"blobs", "blobs.tmp", "nimbus/inbox", "nimbus/stormdist"} {
		check(t, os.MkdirAll(filepath.Join(dir, leftOpen), 0o755))
	}
	n := start(t, cfg)
	call(n, storm.SubmitTopology, n.submission("wc"))
	for _, pattern := range []string{"*", "nimbus/inbox/*", "blobs/*/data_*/*"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			info, err := os.Stat(path)
			check(t, err)
			if info.Mode()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
		}
	}
}

func TestBlobsThatRootStoresBelongToStormsAccount(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write in another account's folder")
	}
	const stormUID = 65534
	cfg := newCluster(t)
	dir := filepath.Join(conf.StormLocalDir.Get(cfg), "blobs")
	check(t, errors.Join(os.Mkdir(dir, 0o755), os.Chown(dir, stormUID, -1)))
	n := start(t, cfg)
	call(n, storm.SubmitTopology, n.submission("wc"))
	info, err := os.Stat(filepath.Join(dir, stormwire.BlobDirectory("data_"+stormwire.ConfKey(n.idOf("wc"))), "data"))
	check(t, err)
	if info.Sys().(*syscall.Stat_t).Uid != stormUID {
		t.Error("Storm's Nimbus could not read the configuration after a hand-back")
	}
}
