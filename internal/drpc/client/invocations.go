package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	callTimeout = 5 * time.Second
	// awaitTimeout is longer than a server holds a long poll.
	awaitTimeout = 30 * time.Second
	// pollPause is the time between polls of Storm's servers, which have no long poll.
	pollPause  = 5 * time.Millisecond
	retryPause = time.Second
)

// returnInfo travels with a request through a topology, in Storm's form.
type returnInfo struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	Port int    `json:"port"`
}

// Invocations connects one task to all DRPC servers, to take requests and to answer them.
type Invocations struct {
	ctx      context.Context
	port     int
	servers  []*server
	ready    chan *server
	watching sync.WaitGroup
}

type server struct {
	*thrift.Client
	host string
	// drained says that the last fetch found no request.
	drained atomic.Bool
}

// NewInvocations returns a client of the servers in drpc.servers. Every call ends when ctx does.
func NewInvocations(ctx context.Context, cfg conf.Config, credentials func() map[string]string) (*Invocations, error) {
	hosts, err := hosts(cfg)
	in := &Invocations{ctx: ctx, port: conf.DRPCInvocationsPort.Get(cfg), ready: make(chan *server)}
	route := token.DialOptions{Login: conf.TransportOf(cfg, conf.DRPCInvocationsTransport) != conf.SimpleTransport}
	for _, host := range hosts {
		client := route.Dial(net.JoinHostPort(host, strconv.Itoa(in.port)), token.DRPC, credentials)
		in.servers = append(in.servers, &server{Client: client, host: host})
	}
	return in, err
}

// Close waits for the watchers and closes the connections. The context of [NewInvocations] must have ended first.
func (in *Invocations) Close() error {
	in.watching.Wait()
	for _, s := range in.servers {
		s.Close()
	}
	return nil
}

// Watch starts a goroutine for each server that tells Next when the function may have a request. report is called once
// for each outage of a server.
func (in *Invocations) Watch(function string, report func(error)) {
	for _, s := range in.servers {
		in.watching.Go(func() { in.watch(s, function, report) })
	}
}

func (in *Invocations) watch(s *server, function string, report func(error)) {
	polling, down := false, false
	for in.ctx.Err() == nil {
		came, err := true, error(nil)
		if !polling {
			came, err = call(in.ctx, awaitTimeout, s, gale.AwaitRequest, storm.FunctionArgs{FunctionName: function})
		} else if s.drained.Load() {
			in.pause(pollPause)
		}
		if refusal, ok := errors.AsType[*thrift.ApplicationError](err); ok && refusal.Kind == thrift.UnknownMethod {
			polling, err = true, nil
		}
		if err != nil && !down && in.ctx.Err() == nil {
			report(fmt.Errorf("a DRPC server is away, and is tried again: %w", err))
		}
		down = err != nil
		if down {
			in.pause(retryPause)
		} else if came {
			select {
			case in.ready <- s:
			case <-in.ctx.Done():
			}
		}
	}
}

func (in *Invocations) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-in.ctx.Done():
	}
}

func call[A, R any](ctx context.Context, timeout time.Duration, s *server, m thrift.Method[A, R], args A) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return m.Call(ctx, s, args)
}

// Next waits for a request. The returned info is empty if ctx ends first. Only Next takes requests from a server, so
// none is stranded in a spout that is paused.
func (in *Invocations) Next(ctx context.Context, function string) (args, info string, err error) {
	for ctx.Err() == nil {
		select {
		case s := <-in.ready:
			// The fetch does not end with ctx, since a request that the server has already handed over would be lost.
			r, err := call(in.ctx, callTimeout, s, storm.FetchRequest, storm.FunctionArgs{FunctionName: function})
			s.drained.Store(r.RequestID == "")
			if err != nil {
				return "", "", err
			}
			if r.RequestID != "" {
				text, err := json.Marshal(returnInfo{r.RequestID, s.host, in.port})
				return r.FuncArgs, string(text), err
			}
		case <-ctx.Done():
		}
	}
	return "", "", nil
}

// Return answers the request that info came with.
func (in *Invocations) Return(info, result string) error {
	return answer(in, info, storm.Result, func(id string) storm.ResultArgs { return storm.ResultArgs{ID: id, Result: result} })
}

// Fail fails the request that info came with.
func (in *Invocations) Fail(info string) error {
	return answer(in, info, storm.FailRequest, func(id string) storm.FailRequestArgs { return storm.FailRequestArgs{ID: id} })
}

// answer sends a result or a failure to the server that info names. It refuses any server that is not configured, since
// info comes from a tuple.
func answer[A any](in *Invocations, text string, m thrift.Method[A, thrift.Void], args func(id string) A) error {
	var info returnInfo
	err := json.Unmarshal([]byte(text), &info)
	at := slices.IndexFunc(in.servers, func(s *server) bool { return s.host == info.Host && in.port == info.Port })
	if err != nil || at < 0 {
		return fmt.Errorf("%.200q is not the return-info of one of %s: pass the spout's second field on unchanged", text, conf.DRPCServers.Name)
	}
	_, err = call(in.ctx, callTimeout, in.servers[at], m, args(info.ID))
	if _, broken := errors.AsType[*thrift.ConnectionError](err); broken {
		// The connection may have been a stale one. A second answer does no harm.
		_, err = call(in.ctx, callTimeout, in.servers[at], m, args(info.ID))
	}
	return err
}
