package task

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// stateUploader copies the local files of a bolt's state into the attempt's log, each of them once.
type stateUploader struct {
	attempt *checkpointing.Attempt
	dir     lsm.Dir
	// writtenBy has the checkpoint that has written each file of the last snapshot.
	writtenBy map[string]int64
}

// upload stores the files that the log lacks, and lists all of them in snapshot.
func (u *stateUploader) upload(instanceCtx context.Context, id int64, tables []state.TableFiles, snapshot *checkpoint.TaskSnapshot) error {
	ctx, cancel := context.WithCancel(u.attempt.Context)
	defer cancel()
	defer context.AfterFunc(instanceCtx, cancel)()
	var data []byte
	writtenBy := map[string]int64{}
	snapshot.Tables = map[string]checkpoint.TableSize{}
	for _, table := range tables {
		snapshot.Tables[table.Table] = checkpoint.TableSize{Keys: table.Keys, Parts: table.Parts}
		for _, segment := range table.Segments {
			chunk := checkpoint.ChunkOf(table.Table, segment, u.writtenBy[segment.Name])
			if chunk.Checkpoint == 0 {
				chunk.Checkpoint = id
				if err := u.put(ctx, chunk, &data); err != nil {
					return err
				}
			}
			snapshot.Chunks, writtenBy[segment.Name] = append(snapshot.Chunks, chunk), chunk.Checkpoint
		}
	}
	u.writtenBy = writtenBy
	return nil
}

// put stores one file, and reads it into buf if it must.
func (u *stateUploader) put(ctx context.Context, chunk checkpoint.Chunk, buf *[]byte) (err error) {
	if ctx.Err() != nil || u.attempt.Log.LinkChunk(chunk.Checkpoint, chunk, u.dir.Path(chunk.File)) {
		return ctx.Err()
	}
	*buf, err = u.dir.Read(chunk.Segment(), *buf)
	if err != nil {
		return err
	}
	return u.attempt.Log.PutChunk(ctx, chunk.Checkpoint, chunk, *buf)
}

// adoptFiles restores the sorted chunks of the task's own snapshot, if the parallelism and the hash are unchanged. It
// fetches only the files that this host lacks.
func (r *restorer) adoptFiles(snapshots []checkpoint.TaskSnapshot) error {
	at := slices.IndexFunc(snapshots, func(s checkpoint.TaskSnapshot) bool { return r.hasSameLayout(s) && s.Index == r.own.Index })
	if at < 0 {
		return r.store.Adopt(nil)
	}
	names, err := r.declaredTables(snapshots[at])
	if err != nil {
		return err
	}
	var tables []state.TableFiles
	var all []checkpoint.Chunk
	var buf []byte
	for _, name := range names {
		size := snapshots[at].Tables[name]
		table := state.TableFiles{Table: name, Keys: size.Keys, Parts: size.Parts}
		for _, chunk := range snapshots[at].SortedChunks(name) {
			buf, err = r.ensureLocal(chunk, buf)
			if err != nil {
				return err
			}
			table.Segments, all = append(table.Segments, chunk.Segment()), append(all, chunk)
		}
		tables = append(tables, table)
	}
	if err := r.noteUploaded(all); err != nil {
		return err
	}
	return r.store.Adopt(tables)
}

// declaredTables returns those of a snapshot's sorted tables that the bolt still has.
func (r *restorer) declaredTables(snapshot checkpoint.TaskSnapshot) (names []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(snapshot.Tables)) {
		if r.store.HasTable(name) {
			names = append(names, name)
		} else if err := r.checkDroppable(r.attempt, fmt.Sprintf("the state %q", name)); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (r *restorer) ensureLocal(chunk checkpoint.Chunk, buf []byte) ([]byte, error) {
	buf, err := r.store.Dir.Read(chunk.Segment(), buf)
	if err == nil {
		return buf, nil
	}
	data, err := r.read(chunk)
	if err != nil {
		return nil, err
	}
	return buf, r.store.Dir.Write(chunk.Segment(), data)
}

// noteUploaded lets later checkpoints share the chunks that the log has. A savepoint's chunks lie elsewhere.
func (r *restorer) noteUploaded(chunks []checkpoint.Chunk) error {
	if r.attempt.BaseLog != r.attempt.Log {
		return nil
	}
	existing, err := r.attempt.Log.Existing(r.instanceCtx, r.attempt.Base.ID, chunks)
	r.uploader.writtenBy = map[string]int64{}
	for _, chunk := range existing {
		r.uploader.writtenBy[chunk.File] = chunk.Checkpoint
	}
	return err
}

// repartition takes this task's keys from the sorted chunks of a task that had another share. It reads only the chunks
// that overlap this task's range.
func (r *restorer) repartition(snapshot checkpoint.TaskSnapshot) error {
	names, err := r.declaredTables(snapshot)
	for i := 0; i < len(names) && err == nil; i++ {
		chunks := slices.DeleteFunc(snapshot.SortedChunks(names[i]), func(c checkpoint.Chunk) bool { return !r.share().MayBeIn(c.Segment()) })
		err = r.store.Load(names[i], r.share(), func(each func(*lsm.Record) error) error { return checkpoint.Scan(chunks, r.read, each) })
	}
	return err
}
