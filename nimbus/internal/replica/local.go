// Package replica keeps a copy of every blob on every Nimbus. The leader's
// [Catalog] says which blobs exist, and tells each standby's [Mirror].
package replica

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth/transport"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// answerTimeout bounds a call that another Nimbus answers from memory or with one chunk.
const answerTimeout = 3 * time.Second

// Local is this Nimbus's copy of the blobs, whether or not it leads.
type Local struct {
	*blobs.Store
	State *cluster.State
	// Cluster is the identity of State.
	Cluster string
	Self    cluster.Address
	Dialer  transport.Dialer
	Log     *slog.Logger
	// BlobSource adapts a client of the cluster's Java Nimbus to Storm's calls on blobs.
	BlobSource func(thrift.Caller) thrift.Caller

	// published holds, by key, each entry that is exposed and announced.
	published sync.Map
}

func (s *Local) isPublished(entry gale.BlobEntry) bool {
	stored, _ := s.published.Load(entry.Key)
	published, _ := stored.(gale.BlobEntry)
	return published.Blob == entry.Blob && published.Sequence == entry.Sequence &&
		published.Meta.ReplicationFactor == entry.Meta.ReplicationFactor && slices.Equal(published.Meta.ACL, entry.Meta.ACL)
}

// publish tells Storm's tools of a version that is stored here: on disk, and in ZooKeeper.
func (s *Local) publish(ctx context.Context, entry gale.BlobEntry) error {
	if s.isPublished(entry) {
		return nil
	}
	if err := s.Expose(entry); err != nil {
		return err
	}
	// Even an announcement that fails is made good later, so it must be withdrawn.
	s.published.Store(entry.Key, gale.BlobEntry{})
	if err := s.State.Blobs.Announce(ctx, entry, s.Self); err != nil {
		return err
	}
	s.published.Store(entry.Key, entry)
	return nil
}

// withdraw undoes the announcement of a key that no longer exists.
func (s *Local) withdraw(ctx context.Context, key string) error {
	if _, published := s.published.Load(key); !published {
		return nil
	}
	err := s.State.Blobs.Withdraw(ctx, key)
	if err == nil {
		s.published.Delete(key)
	}
	return err
}

// sweep removes every version that is not wanted.
func (s *Local) sweep(wanted func(key string) []int64) error {
	keys, err := s.Keys()
	for _, key := range keys {
		err = errors.Join(err, s.Trim(key, wanted))
	}
	return err
}

// A fetcher copies blobs from other Nimbuses. It gives up on those that do not answer.
type fetcher struct {
	local   *Local
	sources []timeoutCaller
}

func (s *Local) newFetcher(sources []cluster.Address) *fetcher {
	f := &fetcher{local: s}
	for _, address := range sources {
		f.sources = append(f.sources, timeoutCaller{s.dial(address), answerTimeout})
	}
	return f
}

func (f *fetcher) close() {
	for _, source := range f.sources {
		source.Close()
	}
}

// fetch reports whether the blob is here now.
func (f *fetcher) fetch(ctx context.Context, blob gale.Blob) bool {
	for i := 0; i < len(f.sources); i++ {
		source := f.sources[i]
		download, err := gale.BeginCopy.Call(ctx, source, blob)
		if err == nil {
			err = f.local.Put(blob, func(w io.Writer) error { return nimbusclient.Receive(ctx, source, download, w) })
			if err == nil {
				return true
			}
			f.local.Log.Warn("cannot copy a blob", "key", blob.Key, "error", err)
		}
		if errors.As(err, new(*thrift.ConnectionError)) {
			source.Close()
			f.sources = append(f.sources[:i], f.sources[i+1:]...)
			i--
		}
	}
	return false
}

type timeoutCaller struct {
	*thrift.Client
	timeout time.Duration
}

func (c timeoutCaller) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.Client.Invoke(ctx, method, args, result)
}

// dial returns a client of another Nimbus. A Nimbus goes by its plain port, even if that is closed.
func (s *Local) dial(address cluster.Address) *thrift.Client {
	var tlsPort int32
	if s.Dialer.UsesTLS() {
		ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
		defer cancel()
		nimbuses, _ := s.State.Nimbuses.All(ctx) // it will mostly have the same as this one
		if at := slices.IndexFunc(nimbuses, func(n cluster.Nimbus) bool { return n.Address == address }); at >= 0 {
			tlsPort = nimbuses[at].TLSPort
		}
	}
	return s.Dialer.Dial(s.Dialer.Address(address.Host, address.Port, tlsPort))
}

// otherNimbuses returns the other live Nimbuses.
func (s *Local) otherNimbuses(ctx context.Context) (addresses []cluster.Address, _ error) {
	nimbuses, err := s.State.Nimbuses.All(ctx)
	for _, n := range nimbuses {
		if n.Address != s.Self {
			addresses = append(addresses, n.Address)
		}
	}
	return addresses, err
}
