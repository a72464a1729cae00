package isolation

import (
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/cgroup"
)

func TestLimitsOfAControlGroup(t *testing.T) {
	const mebibyte = 1 << 20
	granted := gale.Slot{Granted: map[string]float64{cluster.CPU: 49.5, cluster.HeapMemory: 100, cluster.OffHeapMemory: 28}}
	enforcing := conf.Config{conf.CgroupEnforcesMemory.Name: true}
	for i, c := range []struct {
		host, topology conf.Config
		slot           gale.Slot
		want           cgroup.Limits
	}{
		{nil, nil, granted, cgroup.Limits{Shares: 50}},
		{enforcing, nil, granted, cgroup.Limits{Shares: 50, Bytes: 128 * mebibyte}},
		{enforcing, conf.Config{"topology.worker.childopts": "-Xmx1g"}, gale.Slot{}, cgroup.Limits{Bytes: 1024 * mebibyte}},
		{enforcing, nil, gale.Slot{}, cgroup.Limits{Bytes: 768 * mebibyte}},
		{conf.Config{conf.JStormCgroupsEnabled.Name: true}, conf.Config{conf.WorkerCPUSlots.Name: 2, conf.WorkerCoreLimit.Name: 3}, gale.Slot{}, cgroup.Limits{Shares: 2048, Cores: 3}},
		{nil, conf.Config{conf.WorkerCoreLimit.Name: -1, conf.CgroupCPUShares.Name: 9}, gale.Slot{}, cgroup.Limits{}},
	} {
		if got := cgroupLimits(c.host, c.topology, c.slot); got != c.want {
			t.Errorf("row %d: %+v, want %+v", i, got, c.want)
		}
	}
}
