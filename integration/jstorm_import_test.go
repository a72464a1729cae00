package integration

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

func answerWith[A, R any](s *thrift.Server, m thrift.Method[A, R], f func(A) R) {
	thrift.Handle(s, m, func(_ context.Context, args A) (R, error) { return f(args), nil })
}

// No jar of JStorm 0.9 is available, so this test fakes its Nimbus, with the methods and types of its source.
func TestImportFromJStorm09(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		jar, err := os.ReadFile(fixture.Jar(t, t.TempDir()))
		fixture.Check(t, err)
		objects := map[string]storm.ComponentObject{"shell": {Shell: &storm.ShellComponent{ExecutionCommand: "cat", Script: "-"}}, "java": {SerializedJava: []byte("object")}}
		old, unsent := new(thrift.Server), map[string][]byte{}
		answerWith(old, jstorm.GetNimbusConf, func(thrift.Void) string { return `{"supervisor.use.ip": false, "storm.local.dir": "/data"}` })
		answerWith(old, jstorm.GetClusterInfo096, func(thrift.Void) (s jstorm.ClusterSummary096) {
			for name := range objects {
				s.Topologies, unsent["/data/nimbus/stormdist/"+name+"/stormjar.jar"] = append(s.Topologies, jstorm.TopologySummary{ID: name, Name: name, Status: "INACTIVE", NumWorkers: 2}), jar
			}
			return s
		})
		answerWith(old, jstorm.GetTopologyConf, func(storm.IDArgs) string { return `{"topology.acker.executors": 1, "topology.id": "old"}` })
		answerWith(old, jstorm.GetTopology, func(a storm.IDArgs) storm.StormTopology {
			return storm.StormTopology{
				Spouts: map[string]storm.SpoutSpec{"spout": {SpoutObject: objects[a.ID]}},
				Bolts:  map[string]storm.Bolt{"__acker": {BoltObject: objects["java"]}},
			}
		})
		answerWith(old, jstorm.BeginFileDownload, func(a storm.FileArgs) string { return a.File })
		answerWith(old, jstorm.DownloadChunk, func(a storm.IDArgs) []byte {
			defer delete(unsent, a.ID)
			return unsent[a.ID]
		})
		listener, err := net.Listen("tcp", "127.0.0.1:7627")
		fixture.Check(t, err)
		go old.Serve(t.Context(), listener) //nolint:errcheck // It ends with the test.

		cmd := c.cli("migrate", "import", "127.0.0.1:7627")
		cmd.Dir = t.TempDir()
		if out, err := fixture.Try(t, cmd); err == nil || !strings.Contains(out, "Imported topology: shell") || !strings.Contains(out, "built for JStorm 0.9") {
			t.Errorf("%v: %s", err, out)
		}
		c.untilSummary("shell", "INACTIVE", 2)
		summary, _ := storm.GetTopologySummaryByName.Call(t.Context(), c.client, storm.NameArgs{Name: "shell"})
		if cfg, err := storm.GetTopologyConf.Call(t.Context(), c.client, storm.IDArgs{ID: summary.ID}); !strings.Contains(cfg, `"gale.fields.hash":"jstorm-2.1"`) {
			t.Errorf("%v: %.3000s", err, cfg)
		}
	})
}
