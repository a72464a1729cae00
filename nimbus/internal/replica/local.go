// Package replica keeps a copy of every blob on every Nimbus. [Local] is this Nimbus's copy. The leader's [Catalog]
// says which blobs exist, and sends that list to the [Mirror] of each standby.
//
// # Blob replication
//
// ZooKeeper names each blob's key and version, and the content lies on the Nimbuses' disks. The aim is that whoever
// leads next finds the content of every version that ZooKeeper names. Two rules serve it. Content is copied before
// ZooKeeper names it. And content is removed only on the word of the present leader, after ZooKeeper has ceased to
// name it. Each version is a file of its own, so the old and the new one can exist together.
//
//  1. [Catalog.Stage] writes the content to the leader's disk, and raises the catalog's revision.
//  2. For each standby, a goroutine sends the whole list of current and staged blobs, at each new revision and
//     otherwise every few seconds. The list is a state and not a change, so a lost call needs no repair.
//  3. [Mirror.Hold] checks with ZooKeeper that the caller leads. It fetches what it lacks, staged blobs first, removes
//     what is not on the list, and answers with what it still lacks.
//  4. [Catalog.AwaitCopies] waits until there are enough copies, or until every standby has tried.
//  5. The caller stores the new version in ZooKeeper. That fenced write is the commit point.
//  6. [Catalog.Commit] makes the version current in memory, and publishes it for Storm's tools.
//  7. The caller releases the staged content. Whichever version is neither current nor staged is then removed.
//
// If the term ends after step 1, nothing is removed, since the write of step 5 may have been applied although it
// failed. The next leader reads ZooKeeper and sweeps. A Nimbus suspends its mirror before it begins to lead, so a late
// call from the former leader cannot remove what it stages.
//
// The simpler design stores the node first, and lets the standbys catch up. If the leader's host is then lost, the
// cluster has a topology whose code no Nimbus holds. That can still happen here if no standby was reachable. The new
// leader then marks the topology as broken, and keeps asking the other Nimbuses for the blob.
package replica

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth/thriftauth"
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
	// Cluster is the id of the stored state.
	Cluster string
	Self    cluster.Address
	Dialer  thriftauth.Dialer
	Log     *slog.Logger
	// BlobSource adapts a client of the cluster's Java Nimbus to Storm's calls on blobs.
	BlobSource func(thrift.Caller) thrift.Caller

	// published holds, by key, each entry that is exposed on disk and announced in ZooKeeper.
	published sync.Map
}

func (s *Local) isPublished(entry gale.BlobEntry) bool {
	stored, _ := s.published.Load(entry.Key)
	published, _ := stored.(gale.BlobEntry)
	return published.Blob == entry.Blob && published.Sequence == entry.Sequence &&
		published.Meta.ReplicationFactor == entry.Meta.ReplicationFactor && slices.Equal(published.Meta.ACL, entry.Meta.ACL)
}

// publish makes a version that is stored here visible to Storm's tools, on disk and in ZooKeeper.
func (s *Local) publish(ctx context.Context, entry gale.BlobEntry) error {
	if s.isPublished(entry) {
		return nil
	}
	if err := s.Expose(entry); err != nil {
		return err
	}
	// The store repeats an announcement even if it has failed, so the key must be remembered for withdrawal.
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

// fetch copies a blob from the first source that has it, and reports whether it succeeded.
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

// A timeoutCaller is a client that gives each call a time-out.
type timeoutCaller struct {
	*thrift.Client
	timeout time.Duration
}

func (c timeoutCaller) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.Client.Invoke(ctx, method, args, result)
}

// dial returns a client of another Nimbus. A Nimbus is identified by its plain port, even if it serves only TLS.
func (s *Local) dial(address cluster.Address) *thrift.Client {
	var tlsPort int32
	if s.Dialer.UsesTLS() {
		ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
		defer cancel()
		nimbuses, _ := s.State.Nimbuses.All(ctx) // Without an answer, the dialer assumes this Nimbus's own TLS port.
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
