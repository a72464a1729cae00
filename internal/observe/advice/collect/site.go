package collect

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// DiagnoseCluster checks the cluster, and this host by its daemons' configuration. install is gale's or Storm's folder, or empty.
func DiagnoseCluster(ctx context.Context, nimbus thrift.Caller, cfg conf.Config, install string) advice.Report {
	var site advice.Environment
	embedded := conf.EmbeddedStore.Get(cfg) != ""
	site.NimbusError = askNimbus(ctx, nimbus, &site)
	if site.NimbusError == nil {
		embedded = embedded || hasEmbeddedStore(ctx, nimbus)
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		site.Descriptors = limit.Max
	}
	sockets := readSockets()
	countPorts(&site, sockets, append(conf.SlotPorts(cfg), conf.NimbusThriftPort.Get(cfg)))
	if !embedded {
		site.ZooKeepers = askZooKeepers(ctx, cfg, sockets)
	}
	for _, key := range []conf.Key[string]{conf.StormLocalDir, conf.StormLogDir} {
		site.Directories = append(site.Directories, folder(key.Name, key.Get(cfg), install))
	}
	return advice.DiagnoseEnvironment(site)
}

func askNimbus(ctx context.Context, nimbus thrift.Caller, site *advice.Environment) error {
	cluster, err := storm.GetClusterInfo.Call(ctx, nimbus, thrift.Void{})
	if err != nil {
		return err
	}
	for _, n := range cluster.Nimbuses {
		site.Nimbuses = append(site.Nimbuses, n.Host)
	}
	site.Hosts, err = gale.GetHosts.Call(ctx, nimbus, thrift.Void{})
	return err
}

func folder(key, path, install string) advice.Directory {
	path, _ = filepath.Abs(path)
	f := advice.Directory{Key: key, Path: path}
	// A folder that does not exist yet will be made on the disk of its parent.
	existing := path
	for _, err := os.Stat(existing); err != nil && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	var disk unix.Statfs_t
	if unix.Statfs(existing, &disk) == nil {
		f.Free, f.Total = disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)
	}
	// A link that leads out of the install folder is what many operators use.
	existing, _ = filepath.EvalSymlinks(existing)
	if home, err := filepath.EvalSymlinks(install); install != "" && err == nil {
		inside, err := filepath.Rel(home, existing)
		f.InInstall = err == nil && filepath.IsLocal(inside)
	}
	return f
}
