package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/conf"
)

func TestZooKeeperStoreReconnectsToABackup(t *testing.T) {
	zookeeper := fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		ctx, data, backup := t.Context(), t.TempDir(), t.TempDir()
		const smallLog = "preAllocSize=64"
		server := fixture.StartZooKeeper(t, zookeeper, data, smallLog)
		subject := storetest.Open(t, conf.Config{
			conf.ZooKeeperServers.Name: "127.0.0.1", conf.ZooKeeperSessionTimeout.Name: 3000,
			conf.ZooKeeperAuthScheme.Name: "digest", conf.ZooKeeperAuthPayload.Name: "gale:secret",
		})
		fixture.Check(t, subject.Put(ctx, "/nodes/old", nil))
		term, err := subject.Lead(ctx, "/lock", []byte("subject"))
		fixture.Check(t, err)
		fixture.Check(t, os.CopyFS(backup, os.DirFS(data)))
		for i := range 50 {
			fixture.Check(t, subject.Put(ctx, fmt.Sprint("/nodes/new", i), nil))
		}
		fixture.Check(t, subject.Announce(ctx, "/up/subject", nil))

		server.Kill()
		<-term.Done()
		fixture.StartZooKeeper(t, zookeeper, backup, smallLog)
		// Only a client that has logged in again can read these.
		storetest.Await(t, subject, "/nodes", "old")
		storetest.Await(t, subject, "/up", "subject")
		_, err = subject.Lead(ctx, "/lock", []byte("subject"))
		fixture.Check(t, err)
	})
}

func TestDaemonsOutliveARebuiltZooKeeper(t *testing.T) {
	gale, zookeeper := fixture.Gale(t), fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		c, data := &testCluster{t: t, gale: gale, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}, t.TempDir()
		defer c.client.Close()
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), stormYAML)
		server := fixture.StartZooKeeper(t, zookeeper, data)
		c.startNimbus()
		c.startSupervisor(0)
		c.untilSupervisors(1)
		upload := func(key string) {
			c.run("blobstore", "create", key, "--file", fixture.WriteFile(t, filepath.Join(t.TempDir(), key), "the "+key))
		}
		versions := func() []string {
			files, _ := filepath.Glob(filepath.Join(c.dir, "nimbus", "blobs", "*", "data_first", "*.*"))
			return files
		}
		upload("first")
		before := versions()

		server.Kill()
		server = fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		c.nimbus.UntilPrinted(`(?s)starting again.*leading`)
		c.untilSupervisors(1)
		upload("second")
		if after := versions(); len(before) != 1 || !slices.Equal(after, before) {
			t.Errorf("the blob's files were %q, and are %q", before, after)
		}

		server.Kill()
		fixture.StartZooKeeper(t, zookeeper, data)
		c.nimbus.UntilPrinted(`(?s)starting again.*starting again.*leading`)
		c.untilSupervisors(1)
		if content := c.run("blobstore", "cat", "first"); content != "the first" {
			t.Errorf("with the first state back, its blob holds %q", content)
		}
	})
}
