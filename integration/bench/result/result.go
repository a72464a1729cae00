// Package result is what the benchmark records of each run, as lines of JSON.
package result

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
)

// Run is one shape on one system. Each Series has a value for each measured interval.
type Run struct {
	Row, System string
	Settings    map[string]any
	// Placement lists the components of each worker.
	Placement []string

	// Rate counts tuples a second at the sink, and Cores the CPU time of all workers.
	Rate, Cores Series
	// Stolen is the share of the CPU time that the host of a virtual machine took.
	Stolen Series `json:",omitempty"`
	// P50 and P99 are in microseconds.
	P50, P99 Series `json:",omitempty"`
	// WorkerMiB is the resident memory of the largest worker.
	WorkerMiB                Series
	NimbusMiB, SupervisorMiB float64
	// NimbusOwnMiB and SupervisorOwnMiB leave out the pages of files, such as the program's.
	NimbusOwnMiB, SupervisorOwnMiB float64
	// FirstTuple is the seconds from the start of the submit to the first arrival.
	FirstTuple float64
	// Missing counts the tuples that should have reached the sink and did not. Failed counts the calls of the spout's Fail.
	Missing, Failed int64
	// Checkpoints counts the completed checkpoints, or Trident's batches.
	Checkpoints int64 `json:",omitempty"`
	// CompilerCores is what a JVM's compilers took beside Cores. If that is much, the JVM was not warm yet.
	CompilerCores float64 `json:",omitempty"`
	// Events is the size of a job's input, with its warm-up.
	Events int64 `json:",omitempty"`
}

// PerCPUSecond is the tuples for each second of the workers' CPU time.
func (r Run) PerCPUSecond() (s Series) {
	for i, cores := range r.Cores {
		s = append(s, r.Rate[i]/cores)
	}
	return s
}

// Series is repeated measurements of one quantity.
type Series []float64

// Median is 0 for an empty series.
func (s Series) Median() float64 { return s.Quantile(0.5) }

// Quantile returns the value of nearest rank.
func (s Series) Quantile(q float64) float64 {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[min(int(q*float64(len(s))), len(s)-1)]
}

// Spread is half the range, as a share of the median.
func (s Series) Spread() float64 { return (slices.Max(s) - slices.Min(s)) / 2 / s.Median() }

// Append adds a run to a file.
func Append(path string, r Run) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(r), f.Close())
}

// Read returns the runs of a file, in order.
func Read(path string) (runs []Run, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for decoder := json.NewDecoder(f); ; {
		var r Run
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return runs, nil
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
}
