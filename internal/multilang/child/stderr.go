package child

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
)

const (
	keptLines    = 20
	maxLineBytes = 4096
)

// stderrLog logs each line that is written to it, and keeps the last few. It breaks up long ones.
type stderrLog struct {
	log  *slog.Logger
	line []byte

	mu   sync.Mutex
	last []string
}

func (s *stderrLog) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		piece := rest[:min(len(rest), maxLineBytes-len(s.line))]
		if i := bytes.IndexByte(piece, '\n'); i >= 0 {
			piece = piece[:i+1]
		}
		s.line, rest = append(s.line, piece...), rest[len(piece):]
		if len(s.line) == maxLineBytes || s.line[len(s.line)-1] == '\n' {
			s.endLine()
		}
	}
	return len(data), nil
}

func (s *stderrLog) endLine() {
	line := strings.ToValidUTF8(strings.TrimRight(string(s.line), "\r\n"), "\uFFFD")
	s.line = s.line[:0]
	if line == "" {
		return
	}
	s.log.Info(line, "from", "stderr")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = append(s.last[max(0, len(s.last)+1-keptLines):], line)
}

func (s *stderrLog) lastLines() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.last, "\n")
}
