package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/conf"
)

// maxReply bounds a reply. The longest are lists of children.
const maxReply = 32 << 20

var errUnreachable = errors.New("cannot reach ZooKeeper")

// zkConn adds what the client library lacks: contexts, retries, fresh DNS look-ups, a bounded handshake, and
// sessions that expire even if no server says so.
type zkConn struct {
	*zk.Conn
	servers        []string
	sessionTimeout time.Duration
	retryTimeout   time.Duration
	log            *slog.Logger
	events         <-chan zk.Event
	// stores is nil without TLS.
	stores     *keystore.Stores
	verifyHost bool
	// sasl is nil without a login by SASL.
	sasl *saslLogin
	// refusal is why the last connection failed to open, unless a later one has opened.
	refusal atomic.Pointer[error]
	// hasConnected says that a server has accepted a connection.
	hasConnected atomic.Bool
	// connected is signalled with each new connection.
	connected chan struct{}
	// open ends when the last socket is to be closed.
	open     context.Context
	shutDown context.CancelFunc

	mu      sync.Mutex
	current context.Context
	drop    context.CancelFunc
	// lost is when the session has lost its connection. It is zero while there is a connection, or no session.
	lost time.Time
}

func dialZooKeeper(cfg conf.Config, login *saslLogin, log *slog.Logger) (*zkConn, error) {
	c := &zkConn{
		sessionTimeout: time.Duration(conf.ZooKeeperSessionTimeout.Get(cfg)) * time.Millisecond,
		retryTimeout:   time.Duration(conf.ZooKeeperConnectionTimeout.Get(cfg)) * time.Millisecond,
		log:            log,
		sasl:           login,
		connected:      make(chan struct{}, 1),
	}
	if conf.ZooKeeperTLS.Get(cfg) {
		c.stores, c.verifyHost = keystore.Of(cfg, tlsPrefix), conf.ZooKeeperVerifyHost.Get(cfg)
	}
	for _, server := range conf.ZooKeeperServers.Get(cfg) {
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = net.JoinHostPort(strings.Trim(server, "[]"), strconv.Itoa(conf.ZooKeeperPort.Get(cfg)))
		}
		c.servers = append(c.servers, server)
	}
	c.open, c.shutDown = context.WithCancel(context.Background())
	c.current, c.drop = context.WithCancel(c.open)
	c.drop()
	var err error
	c.Conn, c.events, err = zk.Connect(c.servers, c.sessionTimeout,
		zk.WithHostProvider(&rotation{}),
		zk.WithDialer(c.dial),
		zk.WithEventCallback(c.onEvent),
		zk.WithMaxBufferSize(maxReply),
		zk.WithLogInfo(false),
		zk.WithLogger(slog.NewLogLogger(log.Handler(), slog.LevelDebug)))
	if err != nil {
		c.shutDown()
		return nil, fmt.Errorf("%s: %w", conf.ZooKeeperServers.Name, err)
	}
	return c, nil
}

// cancelConnection ends the present connection's context.
func (c *zkConn) cancelConnection() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
}

func (c *zkConn) close() {
	c.Close()
	c.shutDown()
	for range c.events { //nolint:revive // The library closes the channel when its goroutines have ended.
	}
}

func (c *zkConn) onEvent(e zk.Event) {
	if e.Type != zk.EventSession {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case e.State == zk.StateHasSession:
		c.log.Debug("connected to ZooKeeper", "server", e.Server)
		c.current, c.drop = context.WithCancel(c.open)
		c.lost = time.Time{}
		c.refusal.Store(nil)
		signal(c.connected)
	case e.State == zk.StateExpired:
		c.log.Warn("the ZooKeeper session has expired; opening a new one")
		c.lost = time.Time{}
	case c.current.Err() == nil:
		c.log.Warn("lost the connection to ZooKeeper", "server", e.Server)
		c.lost = time.Now()
		c.drop()
	}
}

func (c *zkConn) connection() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *zkConn) isReconnecting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.lost.IsZero()
}

// isOverdue reports whether the session has been without a connection for its whole time-out.
func (c *zkConn) isOverdue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.lost.IsZero() && time.Since(c.lost) > c.sessionTimeout
}

func (c *zkConn) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	if c.isOverdue() {
		return newExpiredConn(), nil
	}
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(c.open, network, address)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(c.open, func() { _ = conn.Close() })
	secured, err := c.secure(conn, address)
	if err == nil && c.sasl != nil {
		secured, err = c.prepareLogin(secured, address)
	}
	if err != nil {
		release()
		_ = conn.Close()
		c.noteRefusal(err)
		return nil, err
	}
	if c.isReconnecting() {
		secured = newRewatchConn(secured, rewatchWait)
	}
	capped := &cappedDeadlineConn{Conn: secured, limit: c.sessionTimeout * 2 / 3, release: release}
	// A ZooKeeper that is starting accepts connections that it never answers. The daemon must have time for another.
	if !c.hasConnected.Swap(true) {
		capped.firstLimit = c.retryTimeout / 3
	}
	return capped, nil
}

func (c *zkConn) secure(conn net.Conn, address string) (net.Conn, error) {
	if c.stores == nil {
		return conn, nil
	}
	host, _, _ := net.SplitHostPort(address)
	settings, err := c.stores.Client(host, c.verifyHost)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.open, c.sessionTimeout*2/3)
	defer cancel()
	secured := tls.Client(conn, settings)
	return secured, secured.HandshakeContext(ctx)
}

// A loginError says that a server was reached, but that the login failed. It does not wrap its cause, which must not
// pass for a lost connection.
type loginError struct{ error }

// prepareLogin computes the first response before the session is opened, since the KDC may be slow.
func (c *zkConn) prepareLogin(conn net.Conn, address string) (net.Conn, error) {
	failure := func(cause error) error {
		switch {
		case errors.Is(cause, errLoginRefused):
			cause = fmt.Errorf("%w; %s", cause, c.sasl.cure())
		case errors.Is(cause, errNoChallenge):
			cause = fmt.Errorf("%w; %s, or set %s to false", cause, c.sasl.cure(), conf.ZooKeeperSASL.Name)
		}
		return loginError{fmt.Errorf("cannot log in to ZooKeeper at %s with %s: %w", address, c.sasl, cause)}
	}
	ctx, cancel := context.WithTimeout(c.open, c.sessionTimeout*2/3)
	defer cancel()
	host, _, _ := net.SplitHostPort(address)
	step := c.sasl.steps(ctx, host, conn.RemoteAddr().(*net.TCPAddr).IP)
	first, _, err := step(nil)
	if err != nil {
		return nil, failure(err)
	}
	return &saslConn{Conn: conn, step: step, first: first, ended: func(err error) {
		if err != nil {
			c.noteRefusal(failure(err))
		}
	}}, nil
}

// noteRefusal logs only the first refusal of an outage, since the library tries again each second.
func (c *zkConn) noteRefusal(err error) {
	if c.refusal.Swap(&err) == nil && c.open.Err() == nil {
		c.log.Warn("cannot open a connection to ZooKeeper", "err", err)
	}
}

// awaitLogin waits for the first connection. It gives up as soon as each server has been tried and a login has failed.
func (c *zkConn) awaitLogin(ctx context.Context) error {
	_, err := call(ctx, c, func() (any, error) {
		_, _, err := c.Exists("/")
		if !isConnectionError(err) {
			return nil, nil
		}
		if refusal := c.refusal.Load(); refusal != nil && errors.Is(err, zk.ErrNoServer) && errors.As(*refusal, new(loginError)) {
			return nil, *refusal
		}
		return nil, err
	})
	return err
}

// hint names a cause, other than ZooKeeper being down, that may keep it out of reach.
func (c *zkConn) hint() string {
	if err := c.refusal.Load(); err != nil {
		return "; the last connection that failed to open said: " + (*err).Error()
	}
	return ""
}

// cappedDeadlineConn caps read deadlines. The library would wait seven session
// time-outs for a silent server's handshake before it tried the next.
type cappedDeadlineConn struct {
	net.Conn
	limit time.Duration
	// firstLimit, if set, also caps the first deadline, which is that of the handshake.
	firstLimit time.Duration
	release    func() bool
}

func (c *cappedDeadlineConn) SetReadDeadline(t time.Time) error {
	limit := c.limit
	if c.firstLimit != 0 {
		limit, c.firstLimit = min(limit, c.firstLimit), 0
	}
	if latest := time.Now().Add(limit); t.IsZero() || t.After(latest) {
		t = latest
	}
	return c.Conn.SetReadDeadline(t)
}

func (c *cappedDeadlineConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// rotation hands out the servers by name, so that each dial resolves afresh and
// one bad name does no harm. The library calls it from one goroutine.
type rotation struct {
	servers        []string
	next, failures int
}

func (r *rotation) Init(servers []string) error { r.servers = servers; return nil }
func (r *rotation) Len() int                    { return len(r.servers) }
func (r *rotation) Connected()                  { r.failures = 0 }

func (r *rotation) Next() (server string, pause bool) {
	pause = r.failures > 0 && r.failures%len(r.servers) == 0
	r.failures++
	r.next = (r.next + 1) % len(r.servers)
	return r.servers[r.next], pause
}

// call repeats f while it fails for lack of a connection, until retryTimeout has passed.
func call[T any](ctx context.Context, c *zkConn, f func() (T, error)) (zero T, _ error) {
	type result struct {
		value T
		err   error
	}
	deadline := time.NewTimer(c.retryTimeout)
	defer deadline.Stop()
	done := make(chan result, 1)
	for again := time.After(0); ; {
		if c.open.Err() != nil {
			return zero, ErrClosed
		}
		if err := ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
			return zero, fmt.Errorf("%w%s", err, c.hint())
		} else if err != nil {
			return zero, err
		}
		select {
		case <-again:
			go func() {
				v, err := f()
				done <- result{v, err}
			}()
		case r := <-done:
			if !isConnectionError(r.err) {
				return r.value, r.err
			}
			again = time.After(50 * time.Millisecond)
		case <-deadline.C:
			return zero, fmt.Errorf("%w at %s for %v; check that it runs, and %s and %s%s", errUnreachable,
				strings.Join(c.servers, ", "), c.retryTimeout, conf.ZooKeeperServers.Name, conf.ZooKeeperPort.Name, c.hint())
		case <-ctx.Done():
		case <-c.open.Done():
		}
	}
}

func isConnectionError(err error) bool {
	for _, known := range []error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved, zk.ErrClosing} {
		if errors.Is(err, known) {
			return true
		}
	}
	_, ok := errors.AsType[net.Error](err)
	return ok
}
