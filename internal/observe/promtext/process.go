package promtext

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

var started = time.Now()

// Process adds the metrics of this process, under the names that Prometheus's client libraries use.
func (p *Page) Process() {
	p.Gauge("process_start_time_seconds", "Unix time at which the process started.", nil, float64(started.Unix()))
	p.Gauge("go_goroutines", "Goroutines that exist.", nil, float64(runtime.NumGoroutine()))
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		p.Counter("process_cpu_seconds_total", "User and system CPU time.", nil, float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9)
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		p.Gauge("process_max_fds", "Limit of open file descriptors.", nil, float64(limit.Cur))
	}
	if open, err := os.ReadDir("/dev/fd"); err == nil {
		p.Gauge("process_open_fds", "Open file descriptors.", nil, float64(len(open)))
	}
	var size, resident int
	text, _ := os.ReadFile("/proc/self/statm") // Only Linux has this file.
	if _, err := fmt.Sscan(string(text), &size, &resident); err == nil {
		p.Gauge("process_resident_memory_bytes", "Resident memory.", nil, float64(resident*os.Getpagesize()))
	}
}
