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

// DiagnoseCluster checks the cluster, and this host with the daemons' configuration cfg. install is the directory of
// gale or Storm, or empty.
func DiagnoseCluster(ctx context.Context, nimbus thrift.Caller, cfg conf.Config, install string) advice.Report {
	var env advice.Environment
	embedded := conf.EmbeddedStore.Get(cfg) != ""
	env.NimbusError = askNimbus(ctx, nimbus, &env)
	if env.NimbusError == nil {
		embedded = embedded || hasEmbeddedStore(ctx, nimbus)
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		env.Descriptors = limit.Max
	}
	sockets := readSockets()
	countPorts(&env, sockets, append(conf.SlotPorts(cfg), conf.NimbusThriftPort.Get(cfg)))
	if !embedded {
		env.ZooKeepers = askZooKeepers(ctx, cfg, sockets)
	}
	for _, key := range []conf.Key[string]{conf.StormLocalDir, conf.StormLogDir} {
		env.Directories = append(env.Directories, describeDirectory(key.Name, key.Get(cfg), install))
	}
	return advice.DiagnoseEnvironment(env)
}

func askNimbus(ctx context.Context, nimbus thrift.Caller, env *advice.Environment) error {
	cluster, err := storm.GetClusterInfo.Call(ctx, nimbus, thrift.Void{})
	if err != nil {
		return err
	}
	for _, n := range cluster.Nimbuses {
		env.Nimbuses = append(env.Nimbuses, n.Host)
	}
	env.Hosts, err = gale.GetHosts.Call(ctx, nimbus, thrift.Void{})
	return err
}

func describeDirectory(key, path, install string) advice.Directory {
	path, _ = filepath.Abs(path)
	f := advice.Directory{Key: key, Path: path}
	// A directory that does not exist yet will be made on the disk of its parent.
	existing := path
	for _, err := os.Stat(existing); err != nil && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	var disk unix.Statfs_t
	if unix.Statfs(existing, &disk) == nil {
		f.Free = disk.Bavail * uint64(disk.Bsize)
		f.Total = disk.Blocks * uint64(disk.Bsize)
	}
	// Many operators use a symbolic link that leads out of the install directory, which is safe.
	existing, _ = filepath.EvalSymlinks(existing)
	if home, err := filepath.EvalSymlinks(install); install != "" && err == nil {
		inside, err := filepath.Rel(home, existing)
		f.InInstall = err == nil && filepath.IsLocal(inside)
	}
	return f
}
