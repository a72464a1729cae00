package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Pruning shared chunks
//
// A chunk may go when no retained checkpoint lists it. No later checkpoint can then list it either: a task lists only
// new chunks, and those of its previous snapshot, which is in the last complete checkpoint or in the attempt's base.
// Both are retained. A coordinator that was fenced cannot do harm either. Its successor starts from one of the
// checkpoints that it retains, and writes only to directories with higher numbers, which pruning leaves alone.

// pruner saves a coordinator from reading the same manifests and directories at each checkpoint.
type pruner struct {
	manifests map[int64]*Manifest
	// kept has the files that were left in each directory of an older checkpoint.
	kept map[int64]map[string]bool
}

// Prune removes the entries that are older than keep[0] and are not in keep, and the chunks that only those list. It
// fails with ErrDamaged if it notices that checkpoint keep[0] has lost chunks. One goroutine at a time may call it.
func (l *Log) Prune(ctx context.Context, keep []int64) error {
	wanted, err := l.sharedChunks(ctx, keep)
	if err != nil {
		return err
	}
	isOld := func(id int64) bool { return id < keep[0] && !slices.Contains(keep, id) }
	entries, err := l.IDs(ctx)
	for _, id := range entries {
		if err == nil && isOld(id) {
			err = l.wrapError(entryName(id), l.files.Remove(ctx, entryName(id)))
		}
	}
	dirs, listErr := l.listIDs(ctx, "data")
	err = cmp.Or(err, listErr)
	for _, id := range dirs {
		if err == nil && isOld(id) {
			err = l.pruneDir(ctx, id, wanted[id])
		}
	}
	if err != nil {
		return err
	}
	return l.checkDirs(keep[0], dirs)
}

// sharedChunks returns the files that these checkpoints list, by the checkpoint that has written them.
func (l *Log) sharedChunks(ctx context.Context, ids []int64) (map[int64]map[string]bool, error) {
	manifests, files := map[int64]*Manifest{}, map[int64]map[string]bool{}
	for _, id := range ids {
		m := l.pruner.manifests[id]
		if m == nil {
			var err error
			m, err = l.Read(ctx, id)
			if errors.Is(err, ErrDamaged) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		manifests[id] = m
		for _, p := range m.Snapshots {
			for _, c := range p.Chunks {
				if files[c.Checkpoint] == nil {
					files[c.Checkpoint] = map[string]bool{}
				}
				files[c.Checkpoint][c.File] = true
			}
		}
	}
	l.pruner.manifests = manifests
	return files, nil
}

func (l *Log) pruneDir(ctx context.Context, id int64, wanted map[string]bool) error {
	dir := dataName(id)
	if len(wanted) == 0 {
		delete(l.pruner.kept, id)
		return l.wrapError(dir, l.files.Remove(ctx, dir))
	} else if maps.Equal(wanted, l.pruner.kept[id]) {
		return nil
	}
	names, err := l.files.List(ctx, dir)
	for _, name := range names {
		if err == nil && !wanted[name] {
			err = l.files.Remove(ctx, dir+"/"+name)
		}
	}
	if l.pruner.kept == nil {
		l.pruner.kept = map[int64]map[string]bool{}
	}
	if err == nil {
		l.pruner.kept[id] = wanted
	}
	return l.wrapError(dir, err)
}

// checkDirs notices a store that has been emptied. A chunk that does not change would otherwise never be written again.
func (l *Log) checkDirs(id int64, dirs []int64) error {
	m := l.pruner.manifests[id]
	if m == nil {
		return nil
	}
	for _, p := range m.Snapshots {
		for _, c := range p.Chunks {
			if !c.IsNewIn(id) && !slices.Contains(dirs, c.Checkpoint) {
				return l.wrapError(c.name(id), fmt.Errorf("%w: it is missing, though checkpoint %d needs it; let nothing else remove old files there", ErrDamaged, id))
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
