package integration

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/conf"
)

func TestZooKeeperStoreConforms(t *testing.T) {
	zookeeper := fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		storetest.Run(t, func(t *testing.T) conf.Config {
			return conf.Config{conf.ZooKeeperRoot.Name: t.Name(), conf.ZooKeeperServers.Name: "127.0.0.1"}
		})
	})
}

func TestZooKeeperStoreOutlivesItsSession(t *testing.T) {
	zookeeper := fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		ctx, server := t.Context(), fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		observer := storetest.Open(t, conf.Config{conf.ZooKeeperServers.Name: "127.0.0.1"})
		relay := startRelay(t, fixture.ZooKeeperAddr)
		subject := storetest.Open(t, conf.Config{
			conf.ZooKeeperServers.Name:        []string{"127.0.0.1:1", relay.Addr().String()},
			conf.ZooKeeperSessionTimeout.Name: 3000,
		})
		fixture.Check(t, subject.Announce(ctx, "/up/kept", []byte("data")))
		fixture.Check(t, subject.Announce(ctx, "/up/withdrawn", nil))
		fixture.Check(t, subject.Delete(ctx, "/up/withdrawn"))
		term, err := subject.Lead(ctx, "/lock", []byte("subject"))
		fixture.Check(t, err)
		changed := subject.Watch(ctx, "/news")
		<-changed

		relay.mute.Store(true)
		storetest.Await(t, observer, "/lock")
		if term.Err() == nil {
			t.Error("the term outlasted the session")
		}
		storetest.Await(t, observer, "/up")
		fixture.Check(t, observer.Put(ctx, "/news", nil))

		relay.mute.Store(false)
		storetest.Await(t, observer, "/up", "kept")
		<-changed
		term, err = subject.Lead(ctx, "/lock", []byte("subject"))
		fixture.Check(t, err)

		// Pausing ZooKeeper ends the leader's term. Whether or not the session survives the pause, the latch node must be deleted.
		server.Signal(syscall.SIGSTOP)
		<-term.Done()
		server.Signal(syscall.SIGCONT)
		storetest.Await(t, observer, "/lock")
		if _, err := observer.Leader(ctx, "/lock"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("Leader gave %v, want no leader", err)
		}
	})
}

// blackholeRelay forwards connections. While it is mute it swallows their bytes, as a broken network does.
type blackholeRelay struct {
	net.Listener
	mute atomic.Bool
}

func startRelay(t *testing.T, target string) *blackholeRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &blackholeRelay{Listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go r.forward(client, server)
			go r.forward(server, client)
		}
	}()
	return r
}

func (r *blackholeRelay) forward(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 4096)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !r.mute.Load() {
			_, _ = to.Write(buffer[:n])
		}
	}
}
