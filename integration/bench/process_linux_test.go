package bench

import (
	"fmt"
	"os"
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

// residentMiB returns the memory of the largest of these processes.
func residentMiB(b *testing.B, pids ...int) (most float64) {
	for _, pid := range pids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		fixture.Check(b, err)
		var size, resident int
		_, err = fmt.Sscan(string(text), &size, &resident)
		fixture.Check(b, err)
		most = max(most, float64(resident*os.Getpagesize())/(1<<20))
	}
	return most
}
