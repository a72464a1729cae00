// Package connlimit limits a server's connections. At the limit it evicts a connection instead of refusing the new one,
// so that idle and slow clients cannot lock others out.
package connlimit

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// warnEvery keeps a flood of connections from flooding the log too.
const warnEvery = time.Minute

// Limit returns a listener that keeps at most limit connections open, and uses at most half of the process's file
// descriptors. A new connection is always accepted. At the limit, the host with the most connections loses the one that
// has been inactive for longest.
func Limit(l net.Listener, limit int, log *slog.Logger) net.Listener {
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) == nil {
		limit = int(min(uint64(limit), descriptors.Cur/2))
	}
	return &listener{Listener: l, limit: limit, log: log, byHost: map[string]map[*trackedConn]bool{}}
}

type listener struct {
	net.Listener
	limit int
	log   *slog.Logger
	// sequence numbers the reads and writes of all connections. It orders them more cheaply than a clock would.
	sequence atomic.Int64

	mu     sync.Mutex
	open   int
	byHost map[string]map[*trackedConn]bool
	warned time.Time
}

type trackedConn struct {
	net.Conn
	listener   *listener
	host       string
	lastActive atomic.Int64
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &trackedConn{Conn: conn, listener: l}
	s.host, _, _ = net.SplitHostPort(conn.RemoteAddr().String()) // A Unix socket has no host.
	s.touch()
	if evicted := l.add(s); evicted != nil {
		_ = evicted.Close()
	}
	return s, nil
}

// add registers a connection, and returns the one to evict if the limit is reached. The caller closes that one, since
// Close takes the lock.
func (l *listener) add(s *trackedConn) (evicted *trackedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open >= l.limit {
		var largest map[*trackedConn]bool
		for _, conns := range l.byHost {
			if len(conns) > len(largest) {
				largest = conns
			}
		}
		for other := range largest {
			if evicted == nil || other.lastActive.Load() < evicted.lastActive.Load() {
				evicted = other
			}
		}
		if time.Since(l.warned) > warnEvery {
			l.warned = time.Now()
			l.log.Warn("too many connections; closing the longest silent of the host that has most", "limit", l.limit, "host", evicted.host, "has", len(largest))
		}
	}
	if l.byHost[s.host] == nil {
		l.byHost[s.host] = map[*trackedConn]bool{}
	}
	l.byHost[s.host][s] = true
	l.open++
	return evicted
}

func (s *trackedConn) touch() { s.lastActive.Store(s.listener.sequence.Add(1)) }

func (s *trackedConn) Read(p []byte) (int, error) {
	defer s.touch()
	return s.Conn.Read(p)
}

func (s *trackedConn) Write(p []byte) (int, error) {
	defer s.touch()
	return s.Conn.Write(p)
}

// CloseWrite passes a half-close on. An HTTP server uses it so that its last reply arrives before the reset that unread
// input causes.
func (s *trackedConn) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (s *trackedConn) Close() error {
	l := s.listener
	l.mu.Lock()
	if conns := l.byHost[s.host]; conns[s] {
		l.open--
		delete(conns, s)
		if len(conns) == 0 {
			delete(l.byHost, s.host)
		}
	}
	l.mu.Unlock()
	return s.Conn.Close()
}
