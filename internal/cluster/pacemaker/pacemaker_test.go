package pacemaker

import (
	"bytes"
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func beatAt(secs thrift.Widened) []byte {
	stored, _ := stormwire.Encode(storm.ClusterWorkerHeartbeat{TimeSecs: secs})
	return stored
}

// serving returns a server that has one pulse for every path. A nil pulse gives one that hangs up.
func serving(t *testing.T, pulse []byte) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		reply := message{Type: getPulse + 1}
		reply.Data.Pulse.Details = pulse
		for pulse != nil && err == nil {
			if _, err = receive(conn); err == nil {
				err = send(conn, reply)
			}
		}
	}()
	return &server{address: listener.Addr().String()}
}

func TestTheNewestHeartbeatCounts(t *testing.T) {
	nodes := storetest.Open(t, conf.Config{conf.EmbeddedStore.Name: filepath.Join(t.TempDir(), "db")})
	if err := errors.Join(nodes.Put(t.Context(), "/workerbeats/t/old", beatAt(1)), nodes.Put(t.Context(), "/workerbeats/t/new", beatAt(9))); err != nil {
		t.Fatal(err)
	}
	mixed := servers{serving(t, beatAt(3)), serving(t, nil), serving(t, beatAt(5)), serving(t, []byte("junk"))}
	down, empty := servers{serving(t, nil)}, servers{serving(t, []byte{})}
	for i, c := range []struct {
		servers servers
		path    string
		secs    thrift.Widened
		err     error
	}{
		{mixed, "/workerbeats/t/absent", 5, nil},
		{mixed, "/workerbeats/t/old", 5, nil},
		{mixed, "/workerbeats/t/new", 9, nil},
		{mixed, "/storms/t", 0, store.ErrNotFound},
		{empty, "/workerbeats/t/absent", 0, store.ErrNotFound},
		{down, "/workerbeats/t/absent", 0, ErrUnavailable},
		{down, "/workerbeats/t/new", 9, nil},
	} {
		stored, err := overlay{nodes, c.servers}.Get(t.Context(), c.path)
		if timeOf(stored) != c.secs || !errors.Is(err, c.err) {
			t.Errorf("case %d: got the time %d, %v", i, timeOf(stored), err)
		}
	}
}

// FuzzLoginReplies checks that no reply but a proof of the password ends a login.
func FuzzLoginReplies(f *testing.F) {
	var seed bytes.Buffer
	for _, token := range []string{`nonce="n"`, "rspauth=0"} {
		_ = send(&seed, tokenMessage([]byte(token)))
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, replies []byte) {
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(replies), io.Discard}
		if logIn(conn, sasl.DigestClient(sasl.Login{Name: "a"}, "p", "null/default")) == nil {
			t.Errorf("%q has logged in", replies)
		}
	})
}
