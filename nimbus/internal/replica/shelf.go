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

// Shelf is this Nimbus's copy of the blobs, whether or not it leads.
type Shelf struct {
	*blobs.Store
	State *cluster.State
	// Cluster is the identity of State.
	Cluster string
	Self    cluster.Address
	Dialer  transport.Dialer
	Log     *slog.Logger

	// shown holds, by key, each entry that is exposed and announced.
	shown sync.Map
}

func (s *Shelf) isShown(entry gale.BlobEntry) bool {
	stored, _ := s.shown.Load(entry.Key)
	shown, _ := stored.(gale.BlobEntry)
	return shown.Blob == entry.Blob && shown.Sequence == entry.Sequence &&
		shown.Meta.ReplicationFactor == entry.Meta.ReplicationFactor && slices.Equal(shown.Meta.ACL, entry.Meta.ACL)
}

// show tells Storm's tools of a version that is stored here: on disk, and in ZooKeeper.
func (s *Shelf) show(ctx context.Context, entry gale.BlobEntry) error {
	if s.isShown(entry) {
		return nil
	}
	if err := s.Expose(entry); err != nil {
		return err
	}
	// Even an announcement that fails is made good later, so it must be withdrawn.
	s.shown.Store(entry.Key, gale.BlobEntry{})
	if err := s.State.Blobs.Announce(ctx, entry, s.Self); err != nil {
		return err
	}
	s.shown.Store(entry.Key, entry)
	return nil
}

// withdraw undoes the announcement of a key that no longer exists.
func (s *Shelf) withdraw(ctx context.Context, key string) error {
	if _, shown := s.shown.Load(key); !shown {
		return nil
	}
	err := s.State.Blobs.Withdraw(ctx, key)
	if err == nil {
		s.shown.Delete(key)
	}
	return err
}

// sweep removes every version that is not wanted.
func (s *Shelf) sweep(wanted func(key string) []int64) error {
	keys, err := s.Keys()
	for _, key := range keys {
		err = errors.Join(err, s.Trim(key, wanted))
	}
	return err
}

// A fetcher copies blobs from other Nimbuses. It gives up on those that do not answer.
type fetcher struct {
	shelf   *Shelf
	sources []impatient
}

func (s *Shelf) newFetcher(sources []cluster.Address) *fetcher {
	f := &fetcher{shelf: s}
	for _, address := range sources {
		f.sources = append(f.sources, impatient{s.dial(address), answerTimeout})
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
			err = f.shelf.Put(blob, func(w io.Writer) error { return nimbusclient.Receive(ctx, source, download, w) })
			if err == nil {
				return true
			}
			f.shelf.Log.Warn("cannot copy a blob", "key", blob.Key, "error", err)
		}
		if errors.As(err, new(*thrift.ConnectionError)) {
			source.Close()
			f.sources = append(f.sources[:i], f.sources[i+1:]...)
			i--
		}
	}
	return false
}

type impatient struct {
	*thrift.Client
	timeout time.Duration
}

func (c impatient) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.Client.Invoke(ctx, method, args, result)
}

// dial returns a client of another Nimbus. A Nimbus goes by its plain port, even if that is closed.
func (s *Shelf) dial(address cluster.Address) *thrift.Client {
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

// others returns the other live Nimbuses.
func (s *Shelf) others(ctx context.Context) (addresses []cluster.Address, _ error) {
	nimbuses, err := s.State.Nimbuses.All(ctx)
	for _, n := range nimbuses {
		if n.Address != s.Self {
			addresses = append(addresses, n.Address)
		}
	}
	return addresses, err
}
