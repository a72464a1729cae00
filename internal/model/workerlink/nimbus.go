package workerlink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	// An attempt that times out doubles the time of the next, since the file may just be large.
	firstAttemptTimeout, lastAttemptTimeout = 4 * time.Second, 2 * time.Minute
	// outageReportGap is how often a wait for Nimbus is reported.
	outageReportGap = 15 * time.Second
)

// Nimbus calls whichever Nimbus leads, and waits while none does. It is for calls that may be repeated.
type Nimbus struct {
	spec        *Spec
	credentials func() map[string]string
	report      func(error)

	mu      sync.Mutex
	clients map[string]*thrift.Client
	leader  string
	// turn picks the next Nimbus to ask for the leader.
	turn       int
	reportedAt time.Time
}

// NewNimbus returns a caller that connects at its first call. report gets an error for an outage that lasts.
func NewNimbus(spec *Spec, credentials func() map[string]string, report func(error)) *Nimbus {
	return &Nimbus{spec: spec, credentials: credentials, report: report, clients: map[string]*thrift.Client{}}
}

// Invoke implements [thrift.Caller]. It tries until ctx ends.
func (n *Nimbus) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	for began, timeout := time.Now(), firstAttemptTimeout; ; {
		leader, err := n.findLeader(ctx)
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, timeout)
			err = n.client(leader).Invoke(attempt, method, args, result)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				timeout = min(2*timeout, lastAttemptTimeout)
			}
			if !errors.As(err, new(*thrift.ConnectionError)) && !errors.As(err, new(*gale.Unavailable)) {
				return err
			}
		}
		n.forgetLeader(leader, began, err)
		if !backoff.Sleep(ctx, redialDelay) {
			return fmt.Errorf("no Nimbus has answered: %w", errors.Join(err, ctx.Err()))
		}
	}
}

// forgetLeader makes the next call look for the leader again, and reports an outage that has lasted.
func (n *Nimbus) forgetLeader(leader string, since time.Time, cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leader == leader {
		n.leader = ""
	}
	if time.Since(since) > outageReportGap && time.Since(n.reportedAt) > outageReportGap {
		n.reportedAt = time.Now()
		n.report(fmt.Errorf("checkpoints and dead letters have waited %v for a leading Nimbus: %w", time.Since(since).Round(time.Second), cause))
	}
}

func (n *Nimbus) findLeader(ctx context.Context) (string, error) {
	n.mu.Lock()
	leader, turn := n.leader, n.turn
	n.turn++
	n.mu.Unlock()
	if leader != "" {
		return leader, nil
	} else if len(n.spec.Nimbuses) == 0 {
		return "", errors.New("the supervisor has named none")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	summary, err := storm.GetLeader.Call(ctx, n.client(n.spec.Nimbuses[turn%len(n.spec.Nimbuses)]), thrift.Void{})
	if err != nil {
		return "", err
	}
	if n.spec.NimbusRoute.Trusted != "" {
		summary.Port = summary.TLSPort
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leader = net.JoinHostPort(summary.Host, strconv.Itoa(int(summary.Port)))
	return n.leader, nil
}

func (n *Nimbus) client(address string) *thrift.Client {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.clients[address] == nil {
		n.clients[address] = n.spec.NimbusRoute.Dial(address, token.Nimbus, n.credentials)
	}
	return n.clients[address]
}

// Close ends the connections.
func (n *Nimbus) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, client := range n.clients {
		client.Close()
	}
}
