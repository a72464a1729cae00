package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/thrift/storm"
)

// Address is where a Nimbus listens.
type Address struct {
	Host string
	Port int32
}

// String returns host:port, without brackets around an IPv6 address, as Storm writes it.
func (a Address) String() string { return fmt.Sprintf("%s:%d", a.Host, a.Port) }

// stored adds the TLS port, as Storm 2.8 does.
func (a Address) stored() string { return a.String() + ":0" }

// storedAddress takes the TLS port for optional, since Storm up to 2.4 wrote none.
var storedAddress = regexp.MustCompile(`^(?:(.*):(\d{1,5}):\d+|(.*):(\d{1,5}))$`)

// Nimbus is what a live Nimbus says of itself.
type Nimbus struct {
	Address
	Version string
	Started time.Time
}

// AnnounceNimbus writes the ephemeral node of a Nimbus.
func (s *State) AnnounceNimbus(ctx context.Context, n Nimbus) error {
	summary := storm.NimbusSummary{Host: n.Host, Port: n.Port, UptimeSecs: int32(n.Started.Unix()), Version: n.Version}
	return s.announce(ctx, nimbusesRoot+"/"+n.Host, summary)
}

// Nimbuses returns the live Nimbuses.
func (s *State) Nimbuses(ctx context.Context) ([]Nimbus, error) {
	var all []Nimbus
	err := eachChild(ctx, s, nimbusesRoot, func(_ string, n storm.NimbusSummary) {
		all = append(all, Nimbus{Address{n.Host, n.Port}, n.Version, time.Unix(int64(n.UptimeSecs), 0)})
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
	parts := storedAddress.FindStringSubmatch(string(id))
	if parts == nil {
		return leader, false, fmt.Errorf("%w: %s names the leader %q", ErrUnreadable, leaderLockRoot, id)
	}
	port, err := strconv.Atoi(parts[2] + parts[4])
	return Address{parts[1] + parts[3], int32(port)}, err == nil, err
}

// AnnounceBlob says that a Nimbus holds the newest content of a blob. If that
// content is new, the blob's sequence number rises.
func (s *State) AnnounceBlob(ctx context.Context, key string, holder Address, changed bool) error {
	sequencePath := blobSequenceRoot + "/" + key
	data, err := s.store.Get(ctx, sequencePath)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	var sequence uint32
	if len(data) == 4 {
		sequence = binary.BigEndian.Uint32(data)
	}
	if changed || sequence == 0 {
		sequence++
		if err := s.store.Put(ctx, sequencePath, binary.BigEndian.AppendUint32(nil, sequence)); err != nil {
			return err
		}
	}

	parent, prefix := blobsRoot+"/"+key, holder.stored()+"-"
	name := fmt.Sprint(prefix, sequence)
	if err := s.store.Announce(ctx, parent+"/"+name, nil); err != nil || sequence == 1 {
		return err
	}
	others, err := s.store.Children(ctx, parent)
	for _, other := range others {
		if err == nil && other != name && strings.HasPrefix(other, prefix) {
			err = s.store.Delete(ctx, parent+"/"+other)
		}
	}
	return err
}
