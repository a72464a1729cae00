package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/thrift/gale"
)

// Identity returns the random name of this stored state, and makes one if there
// is none. It tells the blobs of this cluster from those of any other.
func (s *State) Identity(ctx context.Context) (string, error) {
	for {
		names, err := s.store.Children(ctx, identityRoot)
		if err != nil {
			return "", err
		}
		// Several Nimbuses may start at once. The first node counts.
		if len(names) > 0 {
			data, err := s.store.Get(ctx, identityRoot+"/"+names[0])
			if err == nil && uuid.Validate(string(data)) != nil {
				err = fmt.Errorf("%w: %s/%s holds no UUID", ErrUnreadable, identityRoot, names[0])
			}
			return string(data), err
		}
		if _, err := s.store.Append(ctx, identityRoot+"/n", []byte(uuid.NewString())); err != nil {
			return "", err
		}
	}
}

// PutBlob makes a user's blob exist, or changes it. Those of topologies are in their records.
func (s *State) PutBlob(ctx context.Context, entry gale.BlobEntry) error {
	return putOwn(ctx, s, ownBlobsRoot+"/"+entry.Key, entry)
}

// Blobs returns the users' blobs.
func (s *State) Blobs(ctx context.Context) ([]gale.BlobEntry, error) {
	return readOwnChildren[gale.BlobEntry](ctx, s, ownBlobsRoot)
}

// DeleteBlob ends a user's blob. gale's node goes last, since the others can be written anew from it.
func (s *State) DeleteBlob(ctx context.Context, key string) error {
	return s.deleteAll(ctx, blobsRoot+"/"+key, blobSequenceRoot+"/"+key, ownBlobsRoot+"/"+key)
}

// PutBlobSequence stores the number by which Storm tells a blob's newest holders.
func (s *State) PutBlobSequence(ctx context.Context, entry gale.BlobEntry) error {
	return s.store.Put(ctx, blobSequenceRoot+"/"+entry.Key, binary.BigEndian.AppendUint32(nil, uint32(entry.Sequence)))
}

// AnnounceBlob says that a Nimbus holds this content of a blob, and no earlier one.
func (s *State) AnnounceBlob(ctx context.Context, entry gale.BlobEntry, holder Address) error {
	if s.jstorm != nil {
		holder.Port = s.jstorm.port
	}
	parent, prefix := blobsRoot+"/"+entry.Key, holder.stored()+"-"
	name := fmt.Sprint(prefix, entry.Sequence)
	if err := s.store.Announce(ctx, parent+"/"+name, nil); err != nil || entry.Sequence == 1 {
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

// WithdrawBlob removes the holders of a blob that no longer exists.
func (s *State) WithdrawBlob(ctx context.Context, key string) error {
	return s.store.Delete(ctx, blobsRoot+"/"+key)
}
