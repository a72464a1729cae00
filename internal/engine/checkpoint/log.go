package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Retained is the number of checkpoints that stay.
const Retained = 3

// ErrFenced says that another coordinator has written to the log.
var ErrFenced = errors.New("another worker has taken the checkpoints over")

func entryName(id int64) string { return fmt.Sprintf("log/%012d", id) }
func dataName(id int64) string  { return fmt.Sprintf("data/%012d", id) }

func (l *Log) listIDs(ctx context.Context, dir string) (ids []int64, err error) {
	names, err := l.files.List(ctx, dir)
	for _, name := range names {
		if id, err := strconv.ParseInt(name, 10, 64); err == nil && id > 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, l.wrapError(dir, err)
}

// IDs lists the entries, the newest first.
func (l *Log) IDs(ctx context.Context) ([]int64, error) { return l.listIDs(ctx, "log") }

func (l *Log) wrapError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s/%s: %w%s", l.address, name, err, credentialsHint(err))
}

func (l *Log) get(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := l.files.Get(ctx, name, limit)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: it is missing", ErrDamaged)
	}
	return data, err
}

// Read returns an entry.
func (l *Log) Read(ctx context.Context, id int64) (m *Manifest, err error) {
	data, err := l.get(ctx, entryName(id), maxManifestBytes+len(firstLine)+8)
	if err == nil {
		m, err = decodeManifest(data)
		if err == nil && m.ID != id {
			err = fmt.Errorf("%w: it is that of checkpoint %d", ErrDamaged, m.ID)
		}
	}
	return m, l.wrapError(entryName(id), err)
}

// Head is where a log stands.
type Head struct {
	// ID is the number of the last entry. Writer has made the last that is whole.
	ID     int64
	Writer Writer
	// Latest is the newest checkpoint that is whole, or nil if there has never been one.
	Latest *Manifest
	// Retained lists that and the ones to fall back to.
	Retained []int64
}

// Head passes over the checkpoints that are known to be damaged, and adds those that it finds so.
func (l *Log) Head(ctx context.Context, damaged map[int64]error) (h Head, err error) {
	ids, err := l.IDs(ctx)
	if err != nil || len(ids) == 0 {
		return h, err
	}
	h.ID = ids[0]
	var skipped error
	for first := true; len(ids) > 0; {
		id := ids[0]
		m, err := l.Read(ctx, id)
		if errors.Is(err, ErrDamaged) {
			damaged[id] = err
		} else if err != nil {
			return h, err
		}
		// The last entry names the others that count: a writer that was fenced may have left more.
		ids = ids[1:]
		if first && m != nil {
			first = false
			ids, h.Writer = m.Before, m.Writer
		}
		if damaged[id] == nil && !m.Claim {
			h.Latest, h.Retained = m, append([]int64{id}, ids...)
			return h, nil
		}
		skipped = errors.Join(skipped, damaged[id])
	}
	if skipped != nil {
		return h, fmt.Errorf("no checkpoint is whole; put the files back, or submit the topology anew, --from a savepoint or --fresh: %w", skipped)
	}
	return h, nil
}

// Newest is for a log that must have a checkpoint, and the last one whole.
func (l *Log) Newest(ctx context.Context) (*Manifest, error) {
	damaged := map[int64]error{}
	head, err := l.Head(ctx, damaged)
	if err == nil {
		err = errors.Join(slices.Collect(maps.Values(damaged))...)
	}
	if err == nil && head.Latest == nil {
		err = fmt.Errorf("there is no checkpoint in %v; name what gale savepoint has printed, or a topology's folder in gale.checkpoint.dir", l)
	}
	return head.Latest, err
}

// Claim makes the caller the log's writer, unless an entry has come after head. It returns its own last entry's number.
//
// Each writer creates the next number, and only one can. A writer is thus fenced
// by the first claim; the second skips the number that its sinks may have begun a transaction for.
func (l *Log) Claim(ctx context.Context, head Head, writer Writer) (int64, error) {
	if head.Writer.supersedes(writer) {
		return 0, ErrFenced
	}
	claim := &Manifest{ID: head.ID, Writer: writer, Time: time.Now().UTC(), Claim: true, Nonce: rand.Text(), Before: head.Retained}
	for range 2 {
		claim.ID++
		if err := l.Append(ctx, claim); err != nil {
			return 0, err
		}
	}
	return claim.ID, l.checkExclusive(ctx, claim)
}

// checkExclusive makes sure that a second create of a name fails. Fencing rests on that, and some stores ignore the condition.
func (l *Log) checkExclusive(ctx context.Context, m *Manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	switch err = l.files.Create(ctx, entryName(m.ID), data); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err == nil:
		err = errors.New("the store overwrites in spite of If-None-Match, so it cannot fence a worker that was replaced; use a store with conditional writes")
	}
	return l.wrapError(entryName(m.ID), err)
}

// Append adds the entry after the caller's last.
func (l *Log) Append(ctx context.Context, m *Manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	if err := l.create(ctx, entryName(m.ID), data); err != nil {
		return err
	}
	// A writer that has slept for long may have found its number pruned, and so free.
	ids, err := l.IDs(ctx)
	if err == nil && (len(ids) == 0 || ids[0] != m.ID) {
		return ErrFenced
	}
	return err
}

// create accepts an entry that is there with the same bytes. A client of S3 or NFS
// repeats a request whose answer was lost, and the repeat then meets its own file.
func (l *Log) create(ctx context.Context, name string, data []byte) error {
	err := l.files.Create(ctx, name, data)
	if !errors.Is(err, fs.ErrExist) {
		return l.wrapError(name, err)
	}
	stored, err := l.files.Get(ctx, name, len(data))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(stored, data) {
		return ErrFenced
	}
	return l.wrapError(name, err)
}

// Prune removes all that is older than the first of the checkpoints to keep, but for the others.
func (l *Log) Prune(ctx context.Context, keep []int64) error {
	for _, dir := range []string{"log", "data"} {
		ids, err := l.listIDs(ctx, dir)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if name := fmt.Sprintf("%s/%012d", dir, id); id < keep[0] && !slices.Contains(keep, id) {
				if err := l.files.Remove(ctx, name); err != nil {
					return l.wrapError(name, err)
				}
			}
		}
	}
	return nil
}

// Delete removes all entries and their chunks, and nothing else.
func (l *Log) Delete(ctx context.Context) error {
	err := l.Prune(ctx, []int64{math.MaxInt64})
	for _, dir := range []string{"log", "data"} {
		if left, listErr := l.files.List(ctx, dir); err == nil && listErr == nil && len(left) == 0 {
			err = l.files.Remove(ctx, dir)
		}
	}
	return cmp.Or(err, l.files.Remove(ctx, ""))
}

// IsLogFile reports whether a file's name is that of an entry or a chunk.
func IsLogFile(name string) bool {
	return strings.HasPrefix(name, "log/") || strings.HasPrefix(name, "data/")
}

// ChunksOf names the files that a file is worthless without. Only an entry has any.
func ChunksOf(name string, data []byte) (chunks []string, _ error) {
	if !strings.HasPrefix(name, "log/") {
		return nil, nil
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, err
	}
	for _, p := range m.Snapshots {
		for _, c := range p.Chunks {
			chunks = append(chunks, dataName(m.ID)+"/"+c.File)
		}
	}
	return chunks, nil
}

// WriteChunk stores a task's n-th piece of a checkpoint.
func (l *Log) WriteChunk(ctx context.Context, id int64, task, n int, table string, records []byte, keys int) (Chunk, error) {
	c := Chunk{Table: table, File: fmt.Sprintf("%d.%d", task, n), Keys: keys, Bytes: len(records), CRC: checksum(records)}
	name := dataName(id) + "/" + c.File
	return c, l.wrapError(name, l.files.Put(ctx, name, records))
}

// ReadChunk returns the records of a chunk, if they are whole.
func (l *Log) ReadChunk(ctx context.Context, id int64, c Chunk) ([]byte, error) {
	name := dataName(id) + "/" + c.File
	if !fs.ValidPath(name) {
		return nil, l.wrapError(name, fmt.Errorf("%w: its name leads out of the checkpoint", ErrDamaged))
	}
	data, err := l.get(ctx, name, min(c.Bytes, maxChunkBytes))
	if err == nil && (len(data) != c.Bytes || checksum(data) != c.CRC) {
		err = fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return data, l.wrapError(name, err)
}

// CopyTo makes a savepoint of one of the log's checkpoints, unless it has been made.
func (l *Log) CopyTo(ctx context.Context, to *Log, m *Manifest) error {
	if made, err := to.Read(ctx, m.ID); err == nil && made.Topology == m.Topology && made.Time.Equal(m.Time) {
		return nil
	}
	for _, p := range m.Snapshots {
		for _, c := range p.Chunks {
			data, err := l.ReadChunk(ctx, m.ID, c)
			if err != nil {
				return err
			}
			name := dataName(m.ID) + "/" + c.File
			if err := to.files.Put(ctx, name, data); err != nil {
				return to.wrapError(name, err)
			}
		}
	}
	alone := *m
	alone.Before, alone.Savepoint = nil, ""
	return to.Append(ctx, &alone)
}
