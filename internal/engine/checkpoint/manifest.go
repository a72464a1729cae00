// Package checkpoint stores the checkpoints of a topology in a [FileStore]: a directory, an S3 bucket, or Nimbus.
// The files are:
//
//	log/ID          a Manifest
//	data/ID/NAME    a Chunk that checkpoint ID has written
//
// A checkpoint exists once its manifest does. It shares the chunks that have not changed with the ones before it.
// A savepoint is a copy of one checkpoint, in the same layout. Start
// reading at log.go, which explains how the log fences a coordinator that was replaced.
package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/java/javahash"
)

// Format is the version of the manifests that are written. Format 1 is read too: it differs only in that all of its
// chunks are plain, and none is shared.
const Format = 2

const (
	maxManifestBytes = 256 << 20
	maxChunkBytes    = 512 << 20
	// MaxInlineBytes bounds a task's positions or its transaction, which are stored in the manifest itself.
	MaxInlineBytes = 1 << 20
)

// ErrDamaged marks a file that is missing, or is not what was written.
var ErrDamaged = errors.New("damaged")

// Writer is the coordinator that has made an entry.
type Writer struct {
	Topology string `json:"topology"`
	// Lineage names the log, if the topology has taken it over from one that was killed. Generation counts the
	// topologies that wrote to it before.
	Lineage    string `json:"lineage,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Epoch is the number of the assignment that the coordinator runs under.
	Epoch int64 `json:"epoch"`
}

func (w Writer) supersedes(other Writer) bool {
	return cmp.Or(cmp.Compare(w.Generation, other.Generation), cmp.Compare(w.Epoch, other.Epoch)) > 0
}

// Manifest is an entry of the log.
type Manifest struct {
	ID int64 `json:"id"`
	Writer
	Time time.Time `json:"time"`
	// Claim marks an entry that is no checkpoint. It only takes its number, which fences the previous writer.
	Claim bool `json:"claim,omitempty"`
	// Nonce makes the claims of two rivals differ, even if they have the same epoch and time.
	Nonce string `json:"nonce,omitempty"`
	// Before lists the retained checkpoints that led up to this entry, the newest first.
	Before []int64 `json:"before,omitempty"`
	// Savepoint is the label of the request that the checkpoint was taken for, if any.
	Savepoint string         `json:"savepoint,omitempty"`
	Snapshots []TaskSnapshot `json:"parts,omitempty"`
}

// TaskSnapshot is what one task has saved in a checkpoint. Positions and the transaction are encoded values.
type TaskSnapshot struct {
	Component string `json:"component"`
	// Index is the task's place among the component's Tasks.
	Index       int               `json:"index"`
	Tasks       int               `json:"tasks"`
	Positions   map[string][]byte `json:"positions,omitempty"`
	Transaction []byte            `json:"transaction,omitempty"`
	// Chunks has each table's sorted chunks in the order of lsm.View.Segments. Tables has the sizes of those tables.
	Chunks    []Chunk              `json:"chunks,omitempty"`
	Tables    map[string]TableSize `json:"tables,omitempty"`
	Watermark instant.T            `json:"watermark,omitempty,string"`
	// Hash is the scheme by which the fields grouping sent keys to this task.
	Hash javahash.Scheme `json:"hash,omitempty"`
	// Ended says that a spout's input had ended, or that a bolt had been flushed since its last input.
	Ended bool `json:"ended,omitempty"`
	// Unprocessed is the first checkpoint whose barrier has passed a tuple that is still to be replayed or
	// retried, or 0. Tasks report it to the coordinator, which does not store it.
	Unprocessed int64 `json:"unprocessed,omitempty"`
}

// gale's own tables. Their chunks have the same records as those of keyed state.
const (
	// InFlightTable has the tuples that a bolt had been sent and had not finished.
	InFlightTable = "(in flight)"
	// DeadLettersTable has the dead letters that are stored once the checkpoint is complete.
	DeadLettersTable = "(dead letters)"
)

// Empty reports whether the snapshot has nothing to restore.
func (p *TaskSnapshot) Empty() bool {
	return len(p.Positions) == 0 && p.Transaction == nil && len(p.Chunks) == 0
}

// TableSize counts a table's keys, and the further entries over which their lists and maps are spread.
type TableSize struct {
	Keys  int `json:"keys"`
	Parts int `json:"parts,omitempty"`
}

// Keys returns the number of keys in each of the snapshot's tables.
func (p *TaskSnapshot) Keys() map[string]int {
	keys := map[string]int{}
	for _, c := range p.Chunks {
		if c.Sorted {
			keys[c.Table] = p.Tables[c.Table].Keys
		} else {
			keys[c.Table] += c.Records
		}
	}
	return keys
}

// Size returns the number of keys, and the bytes that a restore reads.
func (m *Manifest) Size() (keys, bytes int64) {
	for _, p := range m.Snapshots {
		for _, n := range p.Keys() {
			keys += int64(n)
		}
		for _, c := range p.Chunks {
			bytes += int64(c.Bytes)
		}
	}
	return keys, bytes
}

// NewBytes returns the size of the chunks that this checkpoint has written itself.
func (m *Manifest) NewBytes() (bytes int64) {
	for _, p := range m.Snapshots {
		for _, c := range p.Chunks {
			if c.IsNewIn(m.ID) {
				bytes += int64(c.Bytes)
			}
		}
	}
	return bytes
}

// CheckPositions returns an error if two tasks have different positions for one partition, since a restore could
// not choose between them.
func (m *Manifest) CheckPositions() error {
	seen := map[[2]string][]byte{}
	for _, p := range m.Snapshots {
		for name, position := range p.Positions {
			key := [2]string{p.Component, name}
			if other, twice := seen[key]; twice && !bytes.Equal(other, position) {
				return fmt.Errorf("two tasks of %q have different positions for %q; each must return only the partitions that it reads, by names of their own", p.Component, name)
			}
			seen[key] = position
		}
	}
	return nil
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// A manifest's file is one line with a checksum, followed by the JSON that the checksum covers.
const firstLine = "gale checkpoint %08x\n"

type versioned struct {
	Format int `json:"format"`
	*Manifest
}

func (m *Manifest) encode() ([]byte, error) {
	body, err := json.Marshal(versioned{Format, m})
	if len(body) > maxManifestBytes {
		return nil, fmt.Errorf("the manifest is larger than %d MiB; keep the spouts' positions small", maxManifestBytes>>20)
	}
	return append(fmt.Appendf(nil, firstLine, checksum(body)), body...), err
}

func decodeManifest(data []byte) (*Manifest, error) {
	line, body, _ := bytes.Cut(data, []byte("\n"))
	if string(line)+"\n" != fmt.Sprintf(firstLine, checksum(body)) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	v := versioned{Manifest: &Manifest{}}
	if err := json.Unmarshal(body, &v); v.Format < 1 || v.Format > Format {
		return nil, fmt.Errorf("it has format %d, and this gale reads those up to %d; use a newer gale", v.Format, Format)
	} else if err != nil {
		return nil, err
	}
	return v.Manifest, nil
}
