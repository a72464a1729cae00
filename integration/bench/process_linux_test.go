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
	for _, pid := range pids {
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

// residentMiB returns the memory of the largest of these processes.
func residentMiB(b *testing.B, pids ...int) (most float64) {
	for _, pid := range pids {
		resident, _ := memoryMiB(b, pid)
		most = max(most, resident)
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
