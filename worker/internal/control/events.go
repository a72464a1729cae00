package control

import (
	"bufio"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

// An eventLog writes sampled tuples in Storm's form. Its file is made when sampling first begins.
type eventLog struct {
	spec *workerlink.Spec
	log  *slog.Logger

	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
}

func newEventLog(spec *workerlink.Spec, log *slog.Logger) *eventLog {
	return &eventLog{spec: spec, log: log}
}

// sample returns the arguments for SetSampling that make these percentages reach the file. With topology.debug, every
// emit is logged as well.
func (l *eventLog) sample(percent map[string]float64) (map[string]float64, func(running.SampledTuple)) {
	if len(percent) > 0 {
		if err := l.open(); err != nil {
			l.log.Warn("cannot sample tuples", "error", err)
			percent = nil
		}
	}
	if !conf.TopologyDebug.Get(l.spec.Conf) {
		return percent, l.write
	}
	all := map[string]float64{}
	for _, tasks := range l.spec.Tasks {
		all[tasks.Component] = 100
	}
	return all, func(e running.SampledTuple) {
		l.log.Info("emitting", componentKey, e.Component, "task", e.Task, "stream", e.Stream, "values", topology.List(e.Values...).String())
		if 100*rand.Float64() < percent[e.Component] {
			l.write(e)
		}
	}
}

func (l *eventLog) open() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		l.file, err = logfile.Open(filepath.Join(l.spec.LogDir, artifacts.Events))
		l.buffer = bufio.NewWriterSize(l.file, 64<<10)
	}
	return err
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

func (l *eventLog) write(e running.SampledTuple) {
	id := ""
	if e.MessageID.Kind() != topology.KindNull {
		id = e.MessageID.String()
	}
	const javaDate = "Mon Jan 02 15:04:05 MST 2006"
	line := oneLine.Replace(fmt.Sprintf("%s,%s,%d,%s,%s", e.Time.Format(javaDate), e.Component, e.Task, id, topology.List(e.Values...))) + "\n"
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only whole lines are written, so that a rotation splits none. flushAndRotate reports the errors.
	if len(line) > l.buffer.Available() {
		_ = l.buffer.Flush()
	}
	_, _ = l.buffer.WriteString(line)
}

func (l *eventLog) flush() (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil, nil
	}
	defer l.buffer.Reset(l.file) // or one failure would be for good
	return l.file, l.buffer.Flush()
}

func (l *eventLog) flushAndRotate() error {
	file, err := l.flush()
	if file == nil || err != nil {
		return err
	}
	policy := logfile.Policy{MaxBytes: int64(conf.EventLogRotationSizeMB.Get(l.spec.Conf)) << 20, Retained: conf.EventLogRetainedFiles.Get(l.spec.Conf)}
	return policy.RotateIfDue(file, file.Name())
}

func (l *eventLog) close() {
	if _, err := l.flush(); err != nil {
		l.log.Warn("cannot write the event log", "error", err)
	}
}
