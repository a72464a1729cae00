package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/gale"
)

// BlobIndex stores which blobs exist, and which Nimbuses hold them. Their contents are on the Nimbuses' disks.
type BlobIndex struct {
	nodes  nodes
	layout NimbusLayout
}

// Put creates or changes the entry of a user's blob. A topology's own blobs are listed in its record instead.
func (s *BlobIndex) Put(ctx context.Context, entry gale.BlobEntry) error {
	return putVersioned(ctx, s.nodes, galeBlobsRoot+"/"+entry.Key, entry)
}

// All returns the users' blobs.
func (s *BlobIndex) All(ctx context.Context) ([]gale.BlobEntry, error) {
	return getVersionedChildren[gale.BlobEntry](ctx, s.nodes, galeBlobsRoot)
}

// Delete removes a user's blob. gale's node goes last, since the other nodes can be written again from it.
func (s *BlobIndex) Delete(ctx context.Context, key string) error {
	return s.nodes.deleteAll(ctx, blobsRoot+"/"+key, blobSequenceRoot+"/"+key, galeBlobsRoot+"/"+key)
}

// PutSequence stores the number by which Storm tells which Nimbuses hold the newest version of a blob.
func (s *BlobIndex) PutSequence(ctx context.Context, entry gale.BlobEntry) error {
	return s.nodes.Put(ctx, blobSequenceRoot+"/"+entry.Key, binary.BigEndian.AppendUint32(nil, uint32(entry.Sequence)))
}

// Announce says that a Nimbus holds this version of a blob, and withdraws its earlier announcements.
func (s *BlobIndex) Announce(ctx context.Context, entry gale.BlobEntry, holder Address) error {
	parent := blobsRoot + "/" + entry.Key
	prefix := s.layout.JavaAddress(holder).stored() + "-"
	name := fmt.Sprint(prefix, entry.Sequence)
	if err := s.nodes.Announce(ctx, parent+"/"+name, nil); err != nil || entry.Sequence == 1 {
		return err
	}
	others, err := s.nodes.Children(ctx, parent)
	for _, other := range others {
		if err == nil && other != name && strings.HasPrefix(other, prefix) {
			err = s.nodes.Delete(ctx, parent+"/"+other)
		}
	}
	return err
}

// Withdraw removes all announcements of a blob that no longer exists.
func (s *BlobIndex) Withdraw(ctx context.Context, key string) error {
	return s.nodes.Delete(ctx, blobsRoot+"/"+key)
}

// Sequences returns the sequence number, which rises with each update, of each blob whose key pick accepts.
func (s *BlobIndex) Sequences(ctx context.Context, pick func(key string) bool) (map[string]int32, error) {
	keys, err := s.nodes.Children(ctx, blobSequenceRoot)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !pick(key) })
	nodes, err := readAll(keys, func(key string) ([]byte, error) {
		data, err := s.nodes.Get(ctx, blobSequenceRoot+"/"+key)
		if errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		return data, err
	})
	sequences := map[string]int32{}
	for i, data := range nodes {
		// Storm makes the node first, and then gives it its number.
		sequences[keys[i]] = 1
		if len(data) == 4 {
			sequences[keys[i]] = int32(binary.BigEndian.Uint32(data))
		}
	}
	return sequences, err
}

// Announced returns the keys that have a sequence number, and that a live Nimbus says it holds.
func (s *BlobIndex) Announced(ctx context.Context) ([]string, error) {
	keys, err := s.nodes.Children(ctx, blobSequenceRoot)
	if err != nil {
		return nil, err
	}
	holders, err := readAll(keys, func(key string) ([]string, error) { return s.nodes.Children(ctx, blobsRoot+"/"+key) })
	var held []string
	for i, names := range holders {
		if len(names) > 0 {
			held = append(held, keys[i])
		}
	}
	return held, err
}
