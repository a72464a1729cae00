package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/source"
	"github.com/gale/gale/topology"
)

// Lines has the settings of [AddLines].
type Lines struct {
	// Dir is a directory of files named *.log. They may only be appended to.
	Dir string
	connector.Reading
}

// AddLines adds a spout that follows log files. Each file is a partition, and a line's offset is that of its first byte.
func AddLines(t *topology.Topology, id string, l Lines) *topology.SpoutSpec {
	return source.Add(t, id, l.Reading, connector.Required("Dir", l.Dir != ""), func(*topology.Task) (source.Log, error) {
		return &logDir{dir: l.Dir, nextOffsets: map[string]int64{}}, nil
	})
}

// maxFetchBytes is how much of a file is read at once, and so also the length of the longest line.
const maxFetchBytes = 1 << 20

// logDir implements source.Log, which is all that a source must provide: it lists partitions, reads records from an
// offset, and stores committed offsets.
type logDir struct {
	dir string

	// mu guards nextOffsets, because Poll runs concurrently with the other methods.
	mu          sync.Mutex
	nextOffsets map[string]int64
}

// Describe gives a partition's topic, its number and its rank. The rank decides which task reads the partition, so it
// may depend only on the name.
func (d *logDir) Describe(name string) (string, topology.Value, uint32) {
	return name, topology.Int32(0), crc32.ChecksumIEEE([]byte(name))
}

// Bounds lists the files that belong to this task, each with the offset of its end.
func (d *logDir) Bounds(_ context.Context, mine func(string) bool) (map[string]source.Bounds, error) {
	entries, err := os.ReadDir(d.dir)
	bounds := map[string]source.Bounds{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".log") || !mine(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return bounds, err
		}
		bounds[entry.Name()] = source.Bounds{End: info.Size()}
	}
	return bounds, err
}

func (d *logDir) OffsetsAt(context.Context, []string, time.Time) (map[string]int64, error) {
	return nil, errors.New("lines have no time, so from and until cannot be times")
}

func (d *logDir) commitFile(name string) string { return filepath.Join(d.dir, name+".offset") }

// Committed returns the stored offsets, from which a new run goes on. It leaves out files that have none.
func (d *logDir) Committed(_ context.Context, names []string, _ bool) (map[string]source.Position, error) {
	positions := map[string]source.Position{}
	for _, name := range names {
		text, err := os.ReadFile(d.commitFile(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		offset, parseErr := strconv.ParseInt(string(text), 10, 64)
		if err := cmp.Or(err, parseErr); err != nil {
			return nil, err
		}
		positions[name] = source.Position{Offset: offset}
	}
	return positions, nil
}

// Commit stores the offset up to which each file is done, in a file beside it.
func (d *logDir) Commit(_ context.Context, positions map[string]source.Position) (err error) {
	for name, position := range positions {
		err = errors.Join(err, renameio.WriteFile(d.commitFile(name), fmt.Append(nil, position.Offset), 0o644))
	}
	return err
}

// Read makes Poll return a file's lines from a position on.
func (d *logDir) Read(name string, from source.Position) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nextOffsets[name] = from.Offset
}

// Drop makes Poll stop reading a file.
func (d *logDir) Drop(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.nextOffsets, name)
}

// Poll returns the new lines of all files that are being read. If there are none it waits a moment, so that an idle
// spout does not spin.
func (d *logDir) Poll(ctx context.Context) (chunks []source.Chunk, err error) {
	d.mu.Lock()
	nextOffsets := maps.Clone(d.nextOffsets)
	d.mu.Unlock()
	for name, offset := range nextOffsets {
		chunk, fetchErr := d.fetch(name, offset)
		err = errors.Join(err, fetchErr)
		if len(chunk.Records) > 0 && d.advance(name, offset, chunk.Next.Offset) {
			chunks = append(chunks, chunk)
		}
	}
	if len(chunks) == 0 {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
	}
	return chunks, err
}

// advance moves a file's offset past the lines that were fetched. It returns false if Read or Drop was called during
// the fetch, and those lines must then be discarded.
func (d *logDir) advance(name string, from, to int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if at, ok := d.nextOffsets[name]; !ok || at != from {
		return false
	}
	d.nextOffsets[name] = to
	return true
}

// fetch reads the complete lines from an offset on. A last line without a line break is still being written, and is
// left for the next fetch.
func (d *logDir) fetch(name string, offset int64) (chunk source.Chunk, _ error) {
	file, err := os.Open(filepath.Join(d.dir, name))
	if err != nil {
		return chunk, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, offset, maxFetchBytes))
	whole := text[:bytes.LastIndexByte(text, '\n')+1]
	if len(whole) == 0 && len(text) == maxFetchBytes {
		return chunk, fmt.Errorf("%s has a line of over %d bytes at offset %d", name, maxFetchBytes, offset)
	}
	for line := range bytes.Lines(whole) {
		chunk.Records = append(chunk.Records, source.Record{Offset: offset, Time: time.Now(), Value: bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))})
		offset += int64(len(line))
	}
	chunk.Partition, chunk.Next.Offset = name, offset
	return chunk, err
}

func (d *logDir) Close() {}
