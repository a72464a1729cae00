package nexmark

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	outcomeFile = "outcome.json"
	// changesFile has a key's hash and a row's hash for each change of an updating query. The row 0 deletes its key.
	changesFile = "changes"
)

// Answer stands for a job's results, in any order. For an updating query, it stands for the final table.
type Answer struct{ Rows, Checksum int64 }

func (a *Answer) add(row digest) { a.Rows, a.Checksum = a.Rows+1, a.Checksum+int64(mix(uint64(row))) }

// Outcome is what a job has computed, and what that took from the end of its warm-up to its last result.
type Outcome struct {
	Answer
	// Events and WarmUp are those of the job, or fewer if Flink has run out of time.
	Events, WarmUp      int64
	Seconds, CPUSeconds float64
	Checkpoints         int64
	// CompilerSeconds is the CPU time of a JVM's compilers, which CPUSeconds leaves out.
	CompilerSeconds float64
	// PeakMiB is the process's largest resident size, or 0 if the system does not tell.
	PeakMiB float64
}

// ReadOutcome reads what a job has left in dir, on gale or on Flink.
func ReadOutcome(dir string) (o Outcome, err error) {
	text, err := os.ReadFile(filepath.Join(dir, outcomeFile))
	if err != nil {
		return o, err
	}
	if err := json.Unmarshal(text, &o); err != nil {
		return o, err
	}
	changes, err := os.ReadFile(filepath.Join(dir, changesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return o, nil
	}
	table := map[uint64]uint64{}
	for ; len(changes) >= 16; changes = changes[16:] {
		table[binary.LittleEndian.Uint64(changes)] = binary.LittleEndian.Uint64(changes[8:])
	}
	for _, row := range table {
		if row != 0 {
			o.add(digest(row))
		}
	}
	return o, err
}

// meter is started by the spout and stopped by the sink.
type meter struct {
	mu          sync.Mutex
	began       time.Time
	cpu         time.Duration
	checkpoints int64
	outcome     Outcome
}

func (m *meter) start() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began, m.checkpoints = time.Now(), 0
	m.cpu, err = cpuTime()
	return err
}

func (m *meter) checkpointed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checkpoints++
}

// stop counts only at its first call, since a sink is flushed again when its worker stops.
func (m *meter) stop(answer Answer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	cpu, err := cpuTime()
	if m.outcome.Seconds == 0 {
		m.outcome = Outcome{Answer: answer, Seconds: time.Since(m.began).Seconds(), CPUSeconds: (cpu - m.cpu).Seconds(), Checkpoints: m.checkpoints, PeakMiB: peakMiB()}
	}
	return err
}

func cpuTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}

// peakMiB reads /proc, since the figure of getrusage includes the memory of the parent before the exec.
func peakMiB() float64 {
	status, _ := os.ReadFile("/proc/self/status")
	match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kiB, _ := strconv.ParseFloat(string(match[1]), 64)
	return kiB / 1024
}
