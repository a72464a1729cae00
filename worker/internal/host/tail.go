package host

import (
	"io"
	"strings"
	"sync"
)

const tailBytes = 2 << 10

// tail keeps the end of a process's output, to explain a death that comes with no exception.
type tail struct {
	mu   sync.Mutex
	last []byte
}

// teeWriter passes output on, and adds it to a tail.
type teeWriter struct {
	tail *tail
	to   io.Writer
}

func (w teeWriter) Write(data []byte) (int, error) {
	_, _ = w.to.Write(data) // A full disk must not close the process's output.
	t := w.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, data[max(len(data)-tailBytes, 0):]...)
	t.last = t.last[:copy(t.last, t.last[max(len(t.last)-tailBytes, 0):])]
	return len(data), nil
}

func (t *tail) explanation() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.last), "")); text != "" {
		return "\nIts last output:\n" + text
	}
	return ""
}
