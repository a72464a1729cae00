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

	"github.com/google/uuid"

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

// stored returns the address as it appears in nodes. It leaves out the TLS port, which Storm 2.8 does not need and
// Storm 2.4 misreads, unless the host has colons that would make the address ambiguous.
func (a Address) stored() string {
	if strings.Contains(a.Host, ":") {
		return a.String() + ":0"
	}
	return a.String()
}

// storedAddress matches host:port with an optional TLS port, since Storm up to 2.4 wrote none.
var storedAddress = regexp.MustCompile(`^(?:(.*):(\d{1,5}):\d+|(.*):(\d{1,5}))$`)

// Nimbus is what a live Nimbus announces about itself.
type Nimbus struct {
	Address
	TLSPort int32
	Version string
	Started time.Time
}

// NimbusStore stores the live Nimbuses, their election, and the id of the cluster.
type NimbusStore struct {
	nodes  nodes
	layout NimbusLayout
}

// Announce writes the ephemeral node of a Nimbus.
func (s *NimbusStore) Announce(ctx context.Context, n Nimbus) error {
	summary := storm.NimbusSummary{Host: n.Host, Port: n.Port, TLSPort: n.TLSPort, UptimeSecs: int32(n.Started.Unix()), Version: n.Version}
	name := n.Host
	if int(n.Port) != conf.NimbusThriftPort.Get(nil) {
		// Storm 1.x names the node so too. Two Nimbuses on one host would otherwise share a node.
		name = n.String()
	}
	return s.nodes.announce(ctx, nimbusesRoot+"/"+name, summary)
}

// All returns the live Nimbuses.
func (s *NimbusStore) All(ctx context.Context) ([]Nimbus, error) {
	var all []Nimbus
	err := eachChild(ctx, s.nodes, nimbusesRoot, func(_ string, n storm.NimbusSummary) {
		all = append(all, Nimbus{Address{n.Host, n.Port}, n.TLSPort, n.Version, time.Unix(int64(n.UptimeSecs), 0)})
	})
	return all, err
}

// Watch signals when a Nimbus may have joined or left, until ctx ends.
func (s *NimbusStore) Watch(ctx context.Context) <-chan struct{} {
	return s.nodes.Watch(ctx, nimbusesRoot)
}

// Lead blocks until this Nimbus has won the election. The returned context ends with the term, and fences the
// writes that are made under it: see [store.Store].
func (s *NimbusStore) Lead(ctx context.Context, self Address) (context.Context, error) {
	return s.nodes.Lead(ctx, leaderLockRoot, []byte(self.stored()))
}

// Leader returns the winner of the election, if there is one.
func (s *NimbusStore) Leader(ctx context.Context) (leader Address, elected bool, err error) {
	return electedLeader(ctx, s.nodes)
}

// JavaLeader returns the address at which legacy daemons and clients look for the leader, if there is one.
func (s *NimbusStore) JavaLeader(ctx context.Context) (leader Address, elected bool, err error) {
	return s.layout.JavaLeader(ctx)
}

// Leader returns the winner of the election, if there is one.
func electedLeader(ctx context.Context, n nodes) (leader Address, elected bool, err error) {
	id, err := n.Leader(ctx, leaderLockRoot)
	if errors.Is(err, store.ErrNotFound) {
		return leader, false, nil
	}
	if err != nil {
		return leader, false, err
	}
	return ParseLeader(leaderLockRoot, string(id))
}

// ParseLeader reads the leader's address from id, which is the content of the node at path.
func ParseLeader(path, id string) (leader Address, elected bool, err error) {
	parts := storedAddress.FindStringSubmatch(id)
	if parts == nil {
		return leader, false, fmt.Errorf("%w: %s names the leader %q", ErrUnreadable, path, id)
	}
	port, err := strconv.Atoi(parts[2] + parts[4])
	return Address{parts[1] + parts[3], int32(port)}, err == nil, err
}

// ClusterID returns the random id of this stored state, and creates it if there is none. Nimbus uses it to tell
// this cluster's blobs on disk from those of any other cluster.
func (s *NimbusStore) ClusterID(ctx context.Context) (string, error) {
	for {
		names, err := s.nodes.Children(ctx, identityRoot)
		if err != nil {
			return "", err
		}
		// Several Nimbuses may start at once. The first node counts.
		if len(names) > 0 {
			data, err := s.nodes.Get(ctx, identityRoot+"/"+names[0])
			if err == nil && uuid.Validate(string(data)) != nil {
				err = fmt.Errorf("%w: %s/%s holds no UUID", ErrUnreadable, identityRoot, names[0])
			}
			return string(data), err
		}
		if _, err := s.nodes.Append(ctx, identityRoot+"/n", []byte(uuid.NewString())); err != nil {
			return "", err
		}
	}
}
