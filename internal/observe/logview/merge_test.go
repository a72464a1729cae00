package logview

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// oneTopology is a Nimbus with one supervisor.
type oneTopology struct{ gale.TopologyLogs }

func (n oneTopology) Invoke(_ context.Context, _ thrift.Signature, _, result any) error {
	switch result := result.(type) {
	case *[]gale.TopologyLogs:
		*result = []gale.TopologyLogs{n.TopologyLogs}
	case *storm.ClusterSummary:
		result.Supervisors = []storm.SupervisorSummary{{Host: "127.0.0.1"}}
	}
	return nil
}

func (s viewer) serve(t gale.TopologyLogs) (*Client, *httptest.Server) {
	server := httptest.NewServer(s.mux)
	client := NewClient(oneTopology{t}, conf.Config{}, conf.HTTPSettings{Port: server.Listener.Addr().(*net.TCPAddr).Port})
	s.t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func TestHostsAreAskedForWhatNimbusHasNotNoted(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "from an earlier release\n")
	client, _ := s.serve(gale.TopologyLogs{ID: "t-1", Name: "t", EndedSecs: 1})
	a, err := client.Read(t.Context(), "t", Query{Files: []string{"worker.log"}, Last: 9})
	s.check(err)
	if len(a.Lines) != 1 || a.Lines[0].Worker != "127.0.0.1:6700" {
		t.Errorf("got %+v", a)
	}
	if _, err := client.Read(t.Context(), "t", Query{Files: []string{"worker.log"}, Worker: "127.0.0.1:6701"}); err == nil {
		t.Error("a slot that the topology never had is read")
	}
}

func TestAFormerWorkerIsReadToItsEndAndThenLeftAlone(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "last words\n")
	client, server := s.serve(gale.TopologyLogs{ID: "t-1", Complete: true, Workers: []gale.LogSource{
		{Host: "127.0.0.1", Port: 6701}, {Host: "127.0.0.1", Port: 6700, Former: true},
	}})
	q := Query{Files: []string{"worker.log"}, Cursors: map[string]string{"127.0.0.1:6700/worker.log": fromStart}}
	read := func(want string) Result {
		t.Helper()
		a, err := client.Read(t.Context(), "t-1", q)
		if got := fmt.Sprint(len(a.Lines), len(a.Notes), len(a.Failures)); err != nil || got != want {
			t.Errorf("got %+v, %v; want these counts of lines, notes and failures: %s", a, err, want)
		}
		return a
	}
	q.Cursors = read("1 0 0").Cursors
	server.Close()
	client.Close()
	read("0 0 1")
	q.Cursors = nil
	read("0 1 1")
}
