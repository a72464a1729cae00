package bench

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
)

// cpuTime reads each process's CPU clock, since /proc counts only in hundredths of a second.
func cpuTime(b *testing.B, pids []int) (sum time.Duration) {
	const scheduled = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid
	for _, pid := range withNativeWorkers(b, pids...) {
		var t unix.Timespec
		fixture.Check(b, unix.ClockGettime(^int32(pid)<<3|scheduled, &t))
		sum += time.Duration(t.Nano())
	}
	return sum
}

// stolenTime is how long the host of this virtual machine has kept a core waiting, on average.
func stolenTime(b *testing.B) time.Duration {
	text, err := os.ReadFile("/proc/stat")
	fixture.Check(b, err)
	const steal = 8 // on the first line, in hundredths of a second
	ticks, err := strconv.ParseInt(strings.Fields(string(text))[steal], 10, 64)
	fixture.Check(b, err)
	return time.Duration(ticks) * 10 * time.Millisecond / time.Duration(runtime.NumCPU())
}

// residentMiB returns the memory of the largest of these workers.
func residentMiB(b *testing.B, pids ...int) (most float64) {
	for _, pid := range pids {
		var sum float64
		for _, part := range withNativeWorkers(b, pid) {
			resident, _ := memoryMiB(b, part)
			sum += resident
		}
		most = max(most, sum)
	}
	return most
}

// memoryMiB returns a process's resident size, and the part of it that is not mapped from files.
func memoryMiB(b *testing.B, pid int) (resident, own float64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	fixture.Check(b, err)
	var size, shared float64
	_, err = fmt.Sscan(string(text), &size, &resident, &shared)
	fixture.Check(b, err)
	page := float64(os.Getpagesize()) / (1 << 20)
	return resident * page, (resident - shared) * page
}

// withNativeWorkers adds the native worker of each process that is a component host, since the two make one worker.
func withNativeWorkers(b *testing.B, pids ...int) (all []int) {
	for _, pid := range pids {
		all = append(all, pid)
		if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(command), fixture.HostClass) {
			group, err := unix.Getpgid(pid)
			fixture.Check(b, err)
			all = append(all, group)
		}
	}
	return all
}
