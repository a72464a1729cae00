package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/cgroup"
	"github.com/gale/gale/supervisor/internal/process"
)

// usersFolder has a folder for each account, for what outlasts its workers.
const usersFolder = "users"

// prepareIsolation stops a supervisor that cannot do what its configuration asks.
func (n *node) prepareIsolation() (err error) {
	if conf.CgroupsEnabled.Get(n.cfg) || conf.JStormCgroupsEnabled.Get(n.cfg) {
		parent := cmp.Or(conf.JStormCgroupParent.Get(n.cfg), conf.CgroupParent.Get(n.cfg))
		n.cgroups, err = cgroup.Open(parent)
		if err != nil {
			return fmt.Errorf("cannot make control groups under %q; run as root, or name a group of this user's in %s: %w", parent, conf.CgroupParent.Name, err)
		}
	}
	if !conf.RunWorkerAsUser.Get(n.cfg) {
		return nil
	}
	if err := account.CheckSupported(); err != nil {
		return fmt.Errorf("%s: %w", conf.RunWorkerAsUser.Name, err)
	}
	// A topology's files are guarded by their folder, and must be readable within it.
	syscall.Umask(0o022)
	return letPass(conf.StormLocalDir.Get(n.cfg), n.dir, filepath.Join(n.dir, codeFolder), filepath.Join(n.dir, workersFolder),
		conf.StormLogDir.Get(n.cfg), artifacts.Root(n.cfg))
}

// letPass lets every account through these folders, though not list them.
func letPass(dirs ...string) error {
	for _, dir := range dirs {
		err := os.MkdirAll(dir, 0o750)
		info, statErr := os.Stat(dir)
		if err = errors.Join(err, statErr); err == nil {
			err = os.Chmod(dir, info.Mode()|0o011)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUpOwner returns the account that runs a worker, which is nil for the supervisor's own.
func (n *node) lookUpOwner(ctx context.Context, o order) (*account.Account, error) {
	if !conf.RunWorkerAsUser.Get(n.cfg) {
		return nil, nil
	}
	owner, err := account.Lookup(ctx, o.Work.Owner, conf.WorkerMinUID.Get(n.cfg))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.RunWorkerAsUser.Name, err)
	}
	return owner, nil
}

// admitOwner returns the account that runs a worker, and gives it the folders for its logs and for what lasts.
func (n *node) admitOwner(ctx context.Context, o order) (*account.Account, error) {
	owner, err := n.lookUpOwner(ctx, o)
	if owner == nil {
		return nil, err
	}
	logs := artifacts.Dir(n.cfg, o.Work.ID, o.Port)
	if err := errors.Join(letPass(filepath.Dir(logs)), owner.GrantWrite(logs, n.ownersDir(o))); err != nil {
		return nil, err
	}
	for _, dir := range []string{logs, n.ownersDir(o)} {
		if err := owner.Do(func() error { _, err := os.Stat(dir); return err }); errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%s cannot reach %s; let all users pass through the folders above it (chmod o+x)", o.Work.Owner, dir)
		}
	}
	return owner, nil
}

// ownersDir holds the checkpoints and Python environments that a topology may share with others.
func (n *node) ownersDir(o order) string {
	if conf.RunWorkerAsUser.Get(n.cfg) {
		return filepath.Join(n.dir, usersFolder, o.Work.Owner)
	}
	return n.dir
}

// cgroupName is not the worker's id, since all users can see it.
func cgroupName(port int32) string { return fmt.Sprint("worker-", port) }

// confinement says how a worker of this topology is to be started.
func (n *node) confinement(o order, owner *account.Account, topology conf.Config) process.Confinement {
	c := process.Confinement{User: owner.Credential()}
	if n.cgroups != nil {
		limits := cgroupLimits(n.cfg, topology, o.slot(n.id))
		c.Enter = func(pid int) error {
			// A group that is left over would keep its limits and its counts.
			if err := n.cgroups.Remove(cgroupName(o.Port)); err != nil {
				return err
			}
			return n.cgroups.Enter(cgroupName(o.Port), limits, pid)
		}
	}
	return c
}

func cgroupLimits(host, topology conf.Config, slot gale.Slot) cgroup.Limits {
	const mebibyte, sharesPerSlot = 1 << 20, 1024
	shares := slot.Granted[cluster.CPU]
	if conf.JStormCgroupsEnabled.Get(host) {
		shares = float64(conf.WorkerCPUSlots.Get(topology)) * sharesPerSlot
	}
	limits := cgroup.Limits{
		Shares: int(min(math.Ceil(cmp.Or(conf.CgroupCPUShares.Get(host), shares)), math.MaxInt32)),
		Cores:  max(0, conf.WorkerCoreLimit.Get(topology)),
	}
	if conf.CgroupEnforcesMemory.Get(host) {
		const stormWorkerMB = 768
		heap, _ := conf.WorkerMemory(host, topology, 0)
		granted := slot.Granted[cluster.HeapMemory] + slot.Granted[cluster.OffHeapMemory]
		size := cmp.Or(conf.CgroupMemoryMB.Get(host), granted, float64(heap)/mebibyte, stormWorkerMB)
		limits.Bytes = int64(min((size+conf.CgroupMemoryMarginMB.Get(host))*mebibyte, 1<<62))
	}
	return limits
}
