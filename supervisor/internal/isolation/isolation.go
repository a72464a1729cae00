// Package isolation applies the host's settings for keeping workers apart: it runs them as their topologies'
// owners (supervisor.run.worker.as.user) and in cgroups. With both off, a [Policy] changes nothing.
// The system calls are in the packages account and cgroup.
package isolation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/cgroupconf"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/cgroup"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/worker"
)

// lookupTimeout bounds the lookup of an adopted worker's account, which may ask a directory server.
const lookupTimeout = 5 * time.Second

// Policy isolates the workers of one supervisor. It is safe for concurrent use.
type Policy struct {
	cfg conf.Config
	dir localdir.Dir
	// cgroups is nil unless workers get cgroups.
	cgroups *cgroup.Parent
}

// SetUp prepares the host. It fails if the supervisor cannot provide the isolation that cfg asks for.
func SetUp(cfg conf.Config, dir localdir.Dir) (*Policy, error) {
	p := &Policy{cfg: cfg, dir: dir}
	if parent, enabled := cgroupconf.Parent(cfg); enabled {
		var err error
		p.cgroups, err = cgroup.Open(parent)
		if err != nil {
			return nil, fmt.Errorf("cannot make control groups under %q; run as root, or name a group of this user's in %s: %w", parent, conf.CgroupParent.Name, err)
		}
	}
	if !conf.RunWorkerAsUser.Get(cfg) {
		return p, nil
	}
	if err := account.CheckSupported(); err != nil {
		return nil, fmt.Errorf("%s: %w", conf.RunWorkerAsUser.Name, err)
	}
	// Access to a topology's files is controlled at their directory, so the files themselves must be readable.
	syscall.Umask(0o022)
	return p, allowTraversal(conf.StormLocalDir.Get(cfg), string(dir), dir.Code(), dir.Workers(), conf.StormLogDir.Get(cfg), artifacts.Root(cfg))
}

// allowTraversal creates directories, and lets every account pass through them, though not list them.
func allowTraversal(dirs ...string) error {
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

// lookUpOwner returns the account that runs a topology's workers, which is nil for the supervisor's own.
func (p *Policy) lookUpOwner(ctx context.Context, a worker.Assignment) (*account.Account, error) {
	if !conf.RunWorkerAsUser.Get(p.cfg) {
		return nil, nil
	}
	owner, err := account.Lookup(ctx, a.Work.Owner, conf.WorkerMinUID.Get(p.cfg))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.RunWorkerAsUser.Name, err)
	}
	return owner, nil
}

// LazyOwner returns the [worker.Worker.Owner] of an adopted worker. The lookup waits for the first call, so that it cannot delay the adoption.
func (p *Policy) LazyOwner(a worker.Assignment) func() (*account.Account, error) {
	return sync.OnceValues(func() (*account.Account, error) {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		return p.lookUpOwner(ctx, a)
	})
}

// PrepareOwner returns the account that is to run a worker, and gives it the slot's log directory and its OwnerDir.
func (p *Policy) PrepareOwner(ctx context.Context, a worker.Assignment) (*account.Account, error) {
	owner, err := p.lookUpOwner(ctx, a)
	if owner == nil {
		return nil, err
	}
	logs := a.LogDir(p.cfg)
	if err := errors.Join(allowTraversal(filepath.Dir(logs)), owner.GrantWrite(logs, p.OwnerDir(a))); err != nil {
		return nil, err
	}
	for _, dir := range []string{logs, p.OwnerDir(a)} {
		if err := owner.Do(func() error { _, err := os.Stat(dir); return err }); errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%s cannot reach %s; let all users pass through the folders above it (chmod o+x)", a.Work.Owner, dir)
		}
	}
	return owner, nil
}

// OwnerDir returns the directory for the checkpoints and Python environments that the topologies of one account share.
func (p *Policy) OwnerDir(a worker.Assignment) string {
	if conf.RunWorkerAsUser.Get(p.cfg) {
		return p.dir.User(a.Work.Owner)
	}
	return string(p.dir)
}

// CgroupName returns the name of a slot's cgroup. It is not the worker's id, which is a secret, since all users can see it.
func CgroupName(port int32) string { return fmt.Sprint("worker-", port) }

// Confinement returns the account and the cgroup with which a slot's worker is to start.
// granted holds the resources that the scheduler has given to the slot.
func (p *Policy) Confinement(port int32, granted gale.Slot, owner *account.Account, topology conf.Config) process.Confinement {
	c := process.Confinement{User: owner.Credential()}
	if p.cgroups != nil {
		limits := cgroupLimits(p.cfg, topology, granted)
		c.Enter = func(pid int) error {
			// A group that is left over would keep its old limits and counters.
			if err := p.RemoveCgroup(port); err != nil {
				return err
			}
			return p.cgroups.Enter(CgroupName(port), limits, pid)
		}
	}
	return c
}

// OOMKilled reports whether the kernel has killed a process in a slot's cgroup for lack of memory.
func (p *Policy) OOMKilled(port int32) bool { return p.cgroups.OOMKilled(CgroupName(port)) }

// RemoveCgroup kills what is left in a slot's cgroup, and deletes the group.
func (p *Policy) RemoveCgroup(port int32) error { return p.cgroups.Remove(CgroupName(port)) }

func cgroupLimits(host, topology conf.Config, slot gale.Slot) cgroup.Limits {
	const mebibyte = 1 << 20
	limits := cgroup.Limits{
		Shares: int(min(math.Ceil(cgroupconf.CPUShares(host, topology, slot.Granted[cluster.CPU])), math.MaxInt32)),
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
