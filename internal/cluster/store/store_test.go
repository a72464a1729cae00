package store_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/conf"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEmbeddedConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) conf.Config {
		return conf.Config{conf.EmbeddedStore.Name: filepath.Join(t.TempDir(), "new", "store.db")}
	})
}

func wantRefusal(t *testing.T, cfg conf.Config, want string) {
	t.Helper()
	if _, err := store.Open(t.Context(), cfg, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Open gave %v, want an error with %q", err, want)
	}
}

func TestEmbeddedRefusesFilesThatAreNotItsOwn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "store.db")
	cfg := conf.Config{conf.EmbeddedStore.Name: file}
	db, err := bolt.Open(file, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, cfg, "another process uses it")
	err = db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte("nodes-v2"))
		return err
	})
	if err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	wantRefusal(t, cfg, "nodes-v2")
	if err := os.WriteFile(file, []byte(strings.Repeat("text", 9000)), 0o600); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, cfg, file)
}

func TestSilentZooKeeperIsNamed(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	wantRefusal(t, conf.Config{
		conf.ZooKeeperServers.Name:           silent.Addr().String(),
		conf.ZooKeeperConnectionTimeout.Name: 100,
	}, "cannot reach ZooKeeper at "+silent.Addr().String())
}

func TestAnUnansweredFirstConnectionLeavesTimeForAnother(t *testing.T) {
	starting, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer starting.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for range 2 {
			conn, err := starting.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
		}
	}()
	cfg := conf.Config{conf.ZooKeeperServers.Name: starting.Addr().String(), conf.ZooKeeperConnectionTimeout.Name: 6000}
	if _, err := store.Open(ctx, cfg, slog.New(slog.DiscardHandler)); !errors.Is(err, context.Canceled) {
		t.Errorf("no second connection was made: %v", err)
	}
}
