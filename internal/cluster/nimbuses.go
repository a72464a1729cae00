package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Address is where a Nimbus listens.
type Address struct {
	Host string
	Port int32
}

// String returns host:port, without brackets around an IPv6 address, as Storm writes it.
func (a Address) String() string { return fmt.Sprintf("%s:%d", a.Host, a.Port) }

// Dialable returns the address in the form of [net.Dial].
func (a Address) Dialable() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// stored leaves out the TLS port, which Storm 2.8 can do without and 2.4 misreads, unless the host's colons need it.
func (a Address) stored() string {
	if strings.Contains(a.Host, ":") {
		return a.String() + ":0"
	}
	return a.String()
}

// storedAddress takes the TLS port for optional, since Storm up to 2.4 wrote none.
var storedAddress = regexp.MustCompile(`^(?:(.*):(\d{1,5}):\d+|(.*):(\d{1,5}))$`)

// Nimbus is what a live Nimbus says of itself.
type Nimbus struct {
	Address
	TLSPort int32
	Version string
	Started time.Time
}

// AnnounceNimbus writes the ephemeral node of a Nimbus.
func (s *State) AnnounceNimbus(ctx context.Context, n Nimbus) error {
	summary := storm.NimbusSummary{Host: n.Host, Port: n.Port, TLSPort: n.TLSPort, UptimeSecs: int32(n.Started.Unix()), Version: n.Version}
	name := n.Host
	if int(n.Port) != conf.NimbusThriftPort.Get(nil) {
		// As Storm 1.x does, so that two on one host do not take each other's node.
		name = n.String()
	}
	return s.announce(ctx, nimbusesRoot+"/"+name, summary)
}

// Nimbuses returns the live Nimbuses.
func (s *State) Nimbuses(ctx context.Context) ([]Nimbus, error) {
	var all []Nimbus
	err := eachChild(ctx, s, nimbusesRoot, func(_ string, n storm.NimbusSummary) {
		all = append(all, Nimbus{Address{n.Host, n.Port}, n.TLSPort, n.Version, time.Unix(int64(n.UptimeSecs), 0)})
	})
	return all, err
}

// Lead blocks until this Nimbus leads. The context that it returns ends with the term.
func (s *State) Lead(ctx context.Context, self Address) (context.Context, error) {
	return s.store.Lead(ctx, leaderLockRoot, []byte(self.stored()))
}

// Leader returns the winner of the election, if there is one.
func (s *State) Leader(ctx context.Context) (leader Address, elected bool, err error) {
	id, err := s.store.Leader(ctx, leaderLockRoot)
	if errors.Is(err, store.ErrNotFound) {
		return leader, false, nil
	}
	if err != nil {
		return leader, false, err
	}
	return parseLeader(leaderLockRoot, string(id))
}

func parseLeader(path, id string) (leader Address, elected bool, err error) {
	parts := storedAddress.FindStringSubmatch(id)
	if parts == nil {
		return leader, false, fmt.Errorf("%w: %s names the leader %q", ErrUnreadable, path, id)
	}
	port, err := strconv.Atoi(parts[2] + parts[4])
	return Address{parts[1] + parts[3], int32(port)}, err == nil, err
}

// WatchNimbuses signals when a Nimbus may have come or gone, until ctx ends.
func (s *State) WatchNimbuses(ctx context.Context) <-chan struct{} {
	return s.store.Watch(ctx, nimbusesRoot)
}
