// Package connlimit bounds a server's connections, and keeps idle and slow clients from taking them all.
package connlimit

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// warnEvery keeps a flood of connections from becoming one of log lines.
const warnEvery = time.Minute

// Limit returns a listener with at most this many connections, and at most half of the process's descriptors.
// A newcomer always gets a seat: if none is free, the host that has the most loses its longest silent one.
func Limit(l net.Listener, most int, log *slog.Logger) net.Listener {
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) == nil {
		most = int(min(uint64(most), descriptors.Cur/2))
	}
	return &listener{Listener: l, most: most, log: log, byHost: map[string]map[*seat]bool{}}
}

type listener struct {
	net.Listener
	most int
	log  *slog.Logger
	// turn orders what the connections do.
	turn atomic.Int64

	mu     sync.Mutex
	taken  int
	byHost map[string]map[*seat]bool
	warned time.Time
}

type seat struct {
	net.Conn
	of       *listener
	host     string
	lastTurn atomic.Int64
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &seat{Conn: conn, of: l}
	s.host, _, _ = net.SplitHostPort(conn.RemoteAddr().String()) // a Unix socket has none
	s.stir()
	if loser := l.add(s); loser != nil {
		_ = loser.Close()
	}
	return s, nil
}

// add returns the seat that must go, if one must.
func (l *listener) add(s *seat) (loser *seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken >= l.most {
		var crowd map[*seat]bool
		for _, seats := range l.byHost {
			if len(seats) > len(crowd) {
				crowd = seats
			}
		}
		for other := range crowd {
			if loser == nil || other.lastTurn.Load() < loser.lastTurn.Load() {
				loser = other
			}
		}
		if time.Since(l.warned) > warnEvery {
			l.warned = time.Now()
			l.log.Warn("too many connections; closing the longest silent of the host that has most", "limit", l.most, "host", loser.host, "has", len(crowd))
		}
	}
	if l.byHost[s.host] == nil {
		l.byHost[s.host] = map[*seat]bool{}
	}
	l.byHost[s.host][s] = true
	l.taken++
	return loser
}

func (s *seat) stir() { s.lastTurn.Store(s.of.turn.Add(1)) }

func (s *seat) Read(p []byte) (int, error) {
	defer s.stir()
	return s.Conn.Read(p)
}

func (s *seat) Write(p []byte) (int, error) {
	defer s.stir()
	return s.Conn.Write(p)
}

// CloseWrite lets an HTTP server's last reply arrive before the reset that unread input causes.
func (s *seat) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (s *seat) Close() error {
	l := s.of
	l.mu.Lock()
	if seats := l.byHost[s.host]; seats[s] {
		l.taken--
		delete(seats, s)
		if len(seats) == 0 {
			delete(l.byHost, s.host)
		}
	}
	l.mu.Unlock()
	return s.Conn.Close()
}
