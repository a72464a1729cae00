package conf

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestASupervisorIsSizedByItsLimits(t *testing.T) {
	isolate(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for _, c := range []struct {
		cores, mb     float64
		options, want string
	}{
		{0, 0, "", "4 slots, cpu 400, 4096 MiB, 0 each"},
		{1, 256, CgroupsEnabled.Name + "=true", "4 slots, cpu 400, 4096 MiB, 0 each"},
		{1.5, 0, "", "4 slots, cpu 150, 4096 MiB, 0 each"},
		{2, 2048, "", "2 slots, cpu 200, 1920 MiB, 768 each"},
		{8, 32768, "", "4 slots, cpu 800, 32640 MiB, 6528 each"},
		{0.25, 256, "", "1 slots, cpu 25, 192 MiB, 154 each"},
		{0, 2048, "supervisor.slots.ports=null", "2 slots, cpu 400, 1920 MiB, 768 each"},
		{0, 2048, "worker.heap.memory.mb=512", "3 slots, cpu 400, 1920 MiB, 512 each"},
		{0, 4096, "worker.childopts=-Xmx2g", "1 slots, cpu 400, 3968 MiB, 2048 each"},
		{0, 2048, "gale.supervisor.worker.memory.mb=100", "4 slots, cpu 400, 1920 MiB, 100 each"},
		{8, 32768, "supervisor.slots.ports=auto", "7 slots, cpu 800, 32640 MiB, 3731 each"},
		{8, 2048, "supervisor.slots.ports=auto", "2 slots, cpu 800, 1920 MiB, 768 each"},
		{0.5, 0, "supervisor.slots.ports=auto", "1 slots, cpu 50, 4096 MiB, 0 each"},
		{2, 6144, "gale.dialect=jstorm", "2 slots, cpu 200, 6016 MiB, 2048 each"},
		{1, 1024, "supervisor.slots.ports=[]", "0 slots, cpu 100, 896 MiB, 0 each"},
		{
			1, 1024, "supervisor.slots.ports=[6700,6701,6702,6703] supervisor.cpu.capacity=400 supervisor.memory.capacity.mb=4096",
			"4 slots, cpu 400, 4096 MiB, 180 each",
		},
	} {
		cfg, err := Load(Sources{Options: strings.Fields(c.options), Limits: HostLimits{c.cores, c.mb * mebibyte}})
		each, _ := WorkerMemory(cfg, cfg, 0)
		got := fmt.Sprintf("%d slots, cpu %v, %v MiB, %d each", len(SlotPorts(cfg)), SupervisorCPUCapacity.Get(cfg), SupervisorMemoryCapacityMB.Get(cfg), each/mebibyte)
		if err != nil || got != c.want {
			t.Errorf("%v cores, %v MiB and %q: got %s, %v; want %s", c.cores, c.mb, c.options, got, err, c.want)
		}
	}
}
