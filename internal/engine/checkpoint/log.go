package checkpoint

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The fenced checkpoint log
//
// A topology has one checkpoint coordinator, but one that was replaced may not know it yet: its worker may be
// paused, or cut off from Nimbus. If it completed a checkpoint, sinks would commit results that its successor
// produces again. The log prevents that with no lock service. It needs only a store on which one of two creates of
// the same name fails (FileStore.Create).
//
// Invariants:
//
//  1. Entries are numbered, and never change. A writer only creates the number after its own last entry, so of two
//     writers that have seen the same log, only one can go on.
//  2. A checkpoint's chunks are written before its entry. It is complete when Append has returned nil, and nobody
//     may act on it earlier.
//  3. The last intact entry lists the checkpoints that count (Manifest.Before). Any other entry is ignored, since
//     a fenced writer may have left it.
//  4. A writer never prunes the last entry.
//
// Steps:
//
//  1. A new coordinator reads the Head. Claim refuses it if the last writer has a later generation or assignment
//     epoch.
//  2. Claim appends an entry that is no checkpoint. That takes the number which the old writer needs next, so its
//     Append fails with ErrFenced. If the old writer is quicker, the claim fails instead, and nothing was decided
//     on an outdated head.
//  3. Claim appends a second entry. While the old writer was taking checkpoint N, its tasks may have begun a
//     sink's transaction for N+1. The new attempt must not use that number again.
//  4. Claim creates its last entry once more, and expects that to fail. Some S3 stores ignore the condition, and
//     those cannot fence.
//  5. For each checkpoint the tasks write chunks, and the coordinator appends the manifest. Append then lists the
//     log, and fails unless the new entry is the last. Without that, a writer that had slept until its next number
//     was pruned would find it free, and succeed.
//
// The simpler designs fail. A file that names the latest checkpoint can be overwritten by a stale writer. Checking
// the epoch or a lease before each write leaves a gap between the check and the write, in which the process may
// pause. And committing through Nimbus or ZooKeeper would stop all checkpoints while those are down,
// wherever the files lie.

// Retained is the number of checkpoints that are kept, so that a restore can fall back if the newest is damaged.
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

// IDs returns the numbers of the entries, the newest first.
func (l *Log) IDs(ctx context.Context) ([]int64, error) { return l.listIDs(ctx, "log") }

// wrapError adds the file's location to an error. It returns nil if err is nil.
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

// Head describes the end of a log.
type Head struct {
	// ID is the number of the last entry, and Writer the writer of the last intact one.
	ID     int64
	Writer Writer
	// Latest is the newest intact checkpoint, or nil if there has never been one.
	Latest *Manifest
	// Retained lists Latest and the older checkpoints to fall back to, the newest first.
	Retained []int64
}

// Head finds the checkpoint to restore. It skips the checkpoints in damaged, and adds to that map those that it
// finds damaged.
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
		// From the last intact entry on, follow its list and not the directory: a fenced writer may have left
		// other entries.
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

// Newest returns the latest checkpoint. Unlike Head, it fails if there is none, or if it would have to skip a
// damaged entry.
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

// Claim makes the caller the log's writer, and returns the number of the last entry that it has added. It fails
// with ErrFenced if an entry has come after head, or if head's writer supersedes the caller.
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

// checkExclusive makes sure that a second create of a name fails. Fencing depends on that, and some stores ignore
// the condition.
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

// Append adds m, whose ID must follow that of the caller's last entry. It fails with ErrFenced if another writer
// has taken over.
func (l *Log) Append(ctx context.Context, m *Manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	if err := l.create(ctx, entryName(m.ID), data); err != nil {
		return err
	}
	// A stale writer may have found its number free only because it was pruned.
	ids, err := l.IDs(ctx)
	if err == nil && (len(ids) == 0 || ids[0] != m.ID) {
		return ErrFenced
	}
	return err
}

// create also succeeds if the entry exists with the same bytes. A client of S3 or NFS repeats a request whose
// answer was lost, and the repeat then finds its own file.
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
