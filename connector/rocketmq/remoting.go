package rocketmq

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/topology"
)

// These are the request codes.
const (
	send         = 10
	pull         = 11
	getCommit    = 14
	setCommit    = 15
	searchOffset = 29
	getMaxOffset = 30
	getMinOffset = 31
	getRoute     = 105
)

// These are the response codes, apart from 0 for success.
const (
	systemError    = 1
	illegalMessage = 13
	noSuchTopic    = 17
	nothingNew     = 19
	nothingMatches = 20
	offsetMoved    = 21
	noCommit       = 22
	noSuchGroup    = 26
)

const (
	// maxFrame is also the servers' default limit.
	maxFrame          = 16 << 20
	callTimeout       = 30 * time.Second
	nameServerTimeout = 3 * time.Second
	// maxIdle is half the time after which servers close a connection.
	maxIdle = time.Minute
	// protocolVersion is that of a 4.x release, so that 4.x servers accept it.
	protocolVersion = 317
)

type fields map[string]string

type header struct {
	Code     int    `json:"code"`
	Language string `json:"language"`
	Version  int    `json:"version"`
	Flag     int    `json:"flag"`
	Remark   string `json:"remark,omitempty"`
	Fields   fields `json:"extFields"`
}

type reply struct {
	header
	body []byte
}

func (r reply) number(name string) (int64, error) {
	n, err := strconv.ParseInt(r.Fields[name], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the broker's answer has no %s", name)
	}
	return n, nil
}

// client speaks RocketMQ's remoting protocol. It uses a separate connection for each call in progress, and pools idle
// ones.
type client struct {
	Cluster
	task   *topology.Task
	dialer interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	}
	// nameServerIndex selects the name server to ask. masters has the address of each broker's master, by broker name.
	nameServerIndex atomic.Uint32
	masters         sync.Map

	mu   sync.Mutex
	idle map[string][]idleConn
}

type idleConn struct {
	net.Conn
	since time.Time
}

func (c Cluster) client(task *topology.Task) (*client, error) {
	made := &client{Cluster: c, task: task, dialer: &net.Dialer{}, idle: map[string][]idleConn{}}
	tlsConfig, err := c.TLS.Config(task)
	if tlsConfig != nil {
		made.dialer = &tls.Dialer{Config: tlsConfig}
	}
	return made, err
}

// call sends one request. If the response's code is not 0, it returns the response together with an error.
func (c *client) call(ctx context.Context, address string, code int, f fields, body []byte) (r reply, err error) {
	if err := c.sign(f, body); err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := c.connect(ctx, address)
	if err != nil {
		return r, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	r, err = exchange(conn, header{Code: code, Language: "GO", Version: protocolVersion, Fields: f}, body)
	if !keep() {
		return reply{}, fmt.Errorf("%s: %w", address, ctx.Err())
	} else if err != nil {
		_ = conn.Close()
		c.closeIdle(address)
		return reply{}, fmt.Errorf("%s: %w", address, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle[address] = append(c.idle[address], idleConn{conn, time.Now()})
	if r.Code != 0 {
		return r, fmt.Errorf("%s answers %d: %.300s", address, r.Code, r.Remark)
	}
	return r, nil
}

func (c *client) sign(f fields, body []byte) error {
	if c.User == "" {
		return nil
	}
	password, err := c.Password.Reveal(c.task)
	f["AccessKey"] = c.User
	delete(f, "Signature") // An earlier attempt may have set it.
	mac := hmac.New(sha1.New, []byte(password))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		mac.Write([]byte(f[name]))
	}
	mac.Write(body)
	f["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return err
}

func (c *client) connect(ctx context.Context, address string) (net.Conn, error) {
	c.mu.Lock()
	for len(c.idle[address]) > 0 {
		oldest := c.idle[address][0]
		c.idle[address] = c.idle[address][1:]
		if time.Since(oldest.since) < maxIdle {
			c.mu.Unlock()
			return oldest.Conn, nil
		}
		_ = oldest.Close()
	}
	c.mu.Unlock()
	return c.dialer.DialContext(ctx, "tcp", address)
}

// closeIdle closes the idle connections to a server. If one connection has failed, the others probably have too.
func (c *client) closeIdle(address string) {
	c.mu.Lock()
	idle := c.idle[address]
	delete(c.idle, address)
	c.mu.Unlock()
	for _, conn := range idle {
		_ = conn.Close()
	}
}

// close closes all connections. No call may be in progress.
func (c *client) close() {
	for address := range c.idle {
		c.closeIdle(address)
	}
}

// exchange writes one frame and reads one. A frame has its total length, the header's length, the header and a body.
func exchange(conn io.ReadWriter, request header, body []byte) (r reply, _ error) {
	head, err := json.Marshal(request)
	if err != nil {
		return r, err
	}
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(head)+len(body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(head)))
	if _, err := conn.Write(slices.Concat(frame, head, body)); err != nil {
		return r, err
	}
	var lengths [8]byte
	if _, err := io.ReadFull(conn, lengths[:]); err != nil {
		return r, fmt.Errorf("no answer, so the server is down or wants TLS: %w", err)
	}
	whole := int64(binary.BigEndian.Uint32(lengths[:])) - 4
	ofHeader := int64(binary.BigEndian.Uint32(lengths[4:]))
	if whole > maxFrame || ofHeader > whole {
		return r, errors.New("the answer is not RocketMQ's with a header in JSON, or is above 16 MiB")
	}
	frame = make([]byte, whole)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return r, err
	}
	r.body = frame[ofHeader:]
	if err := json.Unmarshal(frame[:ofHeader], &r.header); err != nil {
		return r, err
	}
	// Servers send requests only to the members of a group.
	if r.Flag&1 == 0 {
		return r, fmt.Errorf("the server sends the request %d in place of an answer", r.Code)
	}
	return r, nil
}
