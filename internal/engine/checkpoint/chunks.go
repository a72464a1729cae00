package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/gale/gale/internal/engine/lsm"
)

// Chunk is a file of one table's records. A sorted chunk is a segment of package lsm, and a plain one is a list of
// state.Record.
type Chunk struct {
	Table string `json:"table"`
	File  string `json:"file"`
	// Checkpoint is the one that has written the file. If it is 0, that is the one that lists the chunk.
	Checkpoint int64  `json:"checkpoint,omitempty"`
	Records    int    `json:"keys"`
	Bytes      int    `json:"bytes"`
	CRC        uint32 `json:"crc32c"`
	Sorted     bool   `json:"sorted,omitempty"`
	First      uint64 `json:"first,omitempty,string"`
	Last       uint64 `json:"last,omitempty,string"`
}

// ChunkOf describes a segment that a checkpoint has written.
func ChunkOf(table string, s lsm.Segment, id int64) Chunk {
	return Chunk{Table: table, File: s.Name, Checkpoint: id, Records: s.Records, Bytes: s.Bytes, CRC: s.CRC, Sorted: true, First: s.First, Last: s.Last}
}

// Segment is the inverse of ChunkOf.
func (c Chunk) Segment() lsm.Segment {
	return lsm.Segment{Name: c.File, Bytes: c.Bytes, Records: c.Records, CRC: c.CRC, First: c.First, Last: c.Last}
}

// IsNewIn reports whether the checkpoint that lists the chunk has also written it.
func (c Chunk) IsNewIn(id int64) bool { return cmp.Or(c.Checkpoint, id) == id }

func (c Chunk) name(id int64) string { return dataName(cmp.Or(c.Checkpoint, id)) + "/" + c.File }

// SortedChunks returns those of one table.
func (p *TaskSnapshot) SortedChunks(table string) []Chunk {
	return slices.DeleteFunc(slices.Clone(p.Chunks), func(c Chunk) bool { return !c.Sorted || c.Table != table })
}

// Scan is lsm.Scan of one table's sorted chunks.
func Scan(chunks []Chunk, read func(Chunk) ([]byte, error), each func(*lsm.Record) error) error {
	var segments []lsm.Segment
	byName := map[string]Chunk{}
	for _, c := range chunks {
		segments, byName[c.File] = append(segments, c.Segment()), c
	}
	return lsm.Scan(segments, func(s lsm.Segment) (io.ReadCloser, error) {
		data, err := read(byName[s.Name])
		return io.NopCloser(bytes.NewReader(data)), err
	}, each)
}

// IsLogFile reports whether a file's name is that of an entry or a chunk.
func IsLogFile(name string) bool {
	return strings.HasPrefix(name, "log/") || strings.HasPrefix(name, "data/")
}

// ChunksOf returns the names of the chunks that a file refers to. Only an entry refers to any.
func ChunksOf(name string, data []byte) ([]string, error) {
	if !strings.HasPrefix(name, "log/") {
		return nil, nil
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range m.Snapshots {
		for _, c := range p.Chunks {
			names = append(names, c.name(m.ID))
		}
	}
	return names, nil
}

// WriteChunk stores a task's n-th chunk of a checkpoint, as a plain one.
func (l *Log) WriteChunk(ctx context.Context, id int64, task, n int, table string, records []byte, count int) (Chunk, error) {
	c := Chunk{Table: table, File: fmt.Sprintf("%d.%d", task, n), Records: count, Bytes: len(records), CRC: checksum(records)}
	return c, l.PutChunk(ctx, id, c, records)
}

// PutChunk stores the content of a chunk of this checkpoint.
func (l *Log) PutChunk(ctx context.Context, id int64, c Chunk, data []byte) error {
	return l.wrapError(c.name(id), l.files.Put(ctx, c.name(id), data))
}

// LinkChunk is PutChunk by a hard link to a local file, and reports whether that was possible.
func (l *Log) LinkChunk(id int64, c Chunk, local string) bool {
	dir, isLocal := l.files.(directory)
	return isLocal && dir.link(c.name(id), local) == nil
}

// ReadChunk returns the records of a chunk that checkpoint id lists. It fails with ErrDamaged if they are missing or do
// not match their checksum.
func (l *Log) ReadChunk(ctx context.Context, id int64, c Chunk) ([]byte, error) {
	name := c.name(id)
	if !fs.ValidPath(name) {
		return nil, l.wrapError(name, fmt.Errorf("%w: its name leads out of the checkpoint", ErrDamaged))
	}
	data, err := l.get(ctx, name, min(c.Bytes, maxChunkBytes))
	if err == nil && (len(data) != c.Bytes || checksum(data) != c.CRC) {
		err = fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return data, l.wrapError(name, err)
}

// Existing returns those of a checkpoint's chunks whose files exist. It reads none of them.
func (l *Log) Existing(ctx context.Context, id int64, chunks []Chunk) (found []Chunk, _ error) {
	listed := map[string][]string{}
	for _, c := range chunks {
		dir := dataName(cmp.Or(c.Checkpoint, id))
		if _, known := listed[dir]; !known {
			names, err := l.files.List(ctx, dir)
			if err != nil {
				return nil, l.wrapError(dir, err)
			}
			listed[dir] = names
		}
		if slices.Contains(listed[dir], c.File) {
			found = append(found, c)
		}
	}
	return found, nil
}

// CopyTo copies one of the log's checkpoints to another log, as a savepoint, which shares no file. It does nothing if
// the copy exists.
func (l *Log) CopyTo(ctx context.Context, to *Log, m *Manifest) error {
	if made, err := to.Read(ctx, m.ID); err == nil && made.Topology == m.Topology && made.Time.Equal(m.Time) {
		return nil
	}
	alone := *m
	alone.Before, alone.Savepoint, alone.Snapshots = nil, "", slices.Clone(m.Snapshots)
	for i, p := range m.Snapshots {
		alone.Snapshots[i].Chunks = nil
		for _, c := range p.Chunks {
			data, err := l.ReadChunk(ctx, m.ID, c)
			if err != nil {
				return err
			}
			c.Checkpoint = 0
			if err := to.PutChunk(ctx, m.ID, c, data); err != nil {
				return err
			}
			alone.Snapshots[i].Chunks = append(alone.Snapshots[i].Chunks, c)
		}
	}
	return to.Append(ctx, &alone)
}
