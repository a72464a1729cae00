package pacemaker

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
)

const (
	callTimeout = 5 * time.Second
	// idleTimeout closes a connection that is no longer used, so that a store need not be closed.
	idleTimeout = 30 * time.Second
	// maxSkipped bounds the messages before a reply. A server ends a login with up to two that need no answer.
	maxSkipped = 2
)

// redial paces the attempts at a server that has failed. Calls fail at once in between, so that one silent server
// does not delay the heartbeats of the others.
var redial = backoff.Exponential{Min: time.Second, Max: 15 * time.Second}

// A server is the client's connection to one Pacemaker. It carries one call at a time.
type server struct {
	cfg     conf.Config
	address string

	mu       sync.Mutex
	conn     net.Conn
	idle     *time.Timer
	failure  error
	failures int
	retryAt  time.Time
}

func (s *server) call(ctx context.Context, kind messageType, path string) (messageData, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.retryAt) {
		return messageData{}, s.failure
	}
	reply, err := s.exchange(ctx, message{kind, messageData{Path: path}})
	if err == nil {
		s.failures = 0
		s.idle.Reset(idleTimeout)
		return reply.Data, nil
	}
	s.disconnect()
	s.failure = fmt.Errorf("the Pacemaker at %s: %w", s.address, err)
	s.retryAt = time.Now().Add(redial.Delay(s.failures))
	s.failures++
	return messageData{}, s.failure
}

func (s *server) exchange(ctx context.Context, request message) (reply message, err error) {
	if s.conn == nil {
		if err := s.connect(ctx); err != nil {
			return reply, err
		}
	}
	_ = s.conn.SetDeadline(time.Now().Add(callTimeout)) // A closed connection fails the next call too.
	if err := send(s.conn, request); err != nil {
		return reply, err
	}
	for range maxSkipped + 1 {
		reply, err = receive(s.conn)
		switch {
		case err != nil || reply.Type == request.Type+1:
			return reply, err
		case reply.Type == notAuthorized:
			return reply, errRefused
		}
	}
	return reply, fmt.Errorf("it answers a request of type %d with one of type %d", request.Type, reply.Type)
}

func (s *server) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(s.address)
	step, err := loginSteps(ctx, s.cfg, host)
	if err != nil {
		return err
	}
	s.conn, err = new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return err
	}
	s.idle = time.AfterFunc(idleTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.disconnect()
	})
	if step == nil {
		return nil
	}
	_ = s.conn.SetDeadline(time.Now().Add(callTimeout))
	if err := logIn(s.conn, step); err != nil {
		return fmt.Errorf("%s is %s: %w", conf.PacemakerAuthMethod.Name, conf.PacemakerAuthMethod.Get(s.cfg), err)
	}
	return nil
}

func (s *server) disconnect() {
	if s.conn != nil {
		s.idle.Stop()
		_ = s.conn.Close()
		s.conn = nil
	}
}
