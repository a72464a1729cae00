package child

import (
	"fmt"
	"sync"
	"syscall"
)

const maxUnsentReplies = 1 << 20

// stdinWriter writes to a pipe without blocking its callers. A child that writes
// while its input is full would otherwise deadlock with the goroutine that
// reads its output, since that one answers with task ids.
type stdinWriter struct {
	pipe *pipeEnd
	done chan struct{}

	mu      sync.Mutex
	wake    sync.Cond
	backlog []byte
	// unsentReplies counts the messages that send has left in the backlog.
	unsentReplies int
	writing       bool
	closed        bool
}

func newStdinWriter(pipe *pipeEnd) *stdinWriter {
	s := &stdinWriter{pipe: pipe, done: make(chan struct{})}
	s.wake.L = &s.mu
	go s.run()
	return s
}

func (s *stdinWriter) queue(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.append(data)
}

// send writes at once if it can. That saves the switch to the writing goroutine, which is much of a round trip.
func (s *stdinWriter) send(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writing && len(s.backlog) == 0 {
		// The pipe is non-blocking. What it does not take, errors included, is left to run.
		n, _ := s.pipe.try(syscall.SYS_WRITE, data)
		data = data[n:]
	}
	if len(data) > 0 {
		s.unsentReplies++
		if s.unsentReplies > maxUnsentReplies {
			return fmt.Errorf("the child has left %d answers unread: it must read task ids, or emit with need_task_ids false", maxUnsentReplies)
		}
	}
	s.append(data)
	return nil
}

func (s *stdinWriter) append(data []byte) {
	if len(data) > 0 && !s.closed {
		s.backlog = append(s.backlog, data...)
		s.wake.Signal()
	}
}

func (s *stdinWriter) run() {
	defer close(s.done)
	var batch []byte
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		if len(s.backlog) == 0 {
			s.wake.Wait()
			continue
		}
		batch, s.backlog = s.backlog, batch[:0]
		s.unsentReplies = 0
		s.writing = true
		s.mu.Unlock()
		err := s.pipe.write(batch)
		s.mu.Lock()
		// A child that takes no input falls silent, and whoever reads its output reports that.
		s.writing, s.closed = false, s.closed || err != nil
	}
}

func (s *stdinWriter) close() {
	s.mu.Lock()
	s.closed = true
	s.wake.Signal()
	s.mu.Unlock()
	s.pipe.close()
	<-s.done
}
