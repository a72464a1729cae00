package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
)

const (
	// A file is replaced by a longer one while it is below growUntil.
	growUntil = 512 << 10
	// maxBacklog bounds the letters that wait in memory, and about the size of a file.
	maxBacklog = 4 << 20
	maxFiles   = 4096
	// The writer pauses for writeInterval after each file, so that letters share files, and for retryInterval
	// after a failure.
	writeInterval, retryInterval = 100 * time.Millisecond, time.Second
	writeTimeout                 = 30 * time.Second
	reportInterval               = 30 * time.Second
)

var errFull = errors.New("the dead-letter store is full")

// WriterOptions configure a Writer.
type WriterOptions struct {
	// Open is called for each write, so that new credentials take effect.
	Open     func() (checkpoint.FileStore, error)
	MaxBytes int64
	// Topology is the topology's name, for the command that an error message suggests.
	Topology string
	// Stored is called with the number of the last letter that is durable.
	Stored func(number int64)
	// Report is called with the reason when letters cannot be stored.
	Report func(error)
}

// Writer stores the dead letters of one worker. It has a goroutine only while letters wait.
type Writer struct {
	WriterOptions
	ctx     context.Context
	stop    context.CancelFunc
	writing sync.WaitGroup

	mu      sync.Mutex
	backlog [][]byte
	bytes   int
	// added counts the letters so far, and so numbers them.
	added int64
	// running says that the goroutine is running, and full that its last write found the store full.
	running, full bool

	// The remaining fields belong to the goroutine. newest is the content of the file that may still be replaced
	// by a longer one.
	newestName string
	newest     []byte
	reportedAt time.Time
}

// NewWriter returns a Writer, which does not open the store until it has a letter.
func NewWriter(opts WriterOptions) *Writer {
	w := &Writer{WriterOptions: opts}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// Add queues an encoded letter, and returns its number. It never blocks.
func (w *Writer) Add(letter []byte) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = append(w.backlog, letter)
	w.bytes += len(letter)
	w.added++
	if !w.running && w.ctx.Err() == nil {
		w.running = true
		w.writing.Go(w.run)
	}
	return w.added
}

// HasRoom reports whether more letters may be added. If not, the caller should hold its stream back.
func (w *Writer) HasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.full && w.bytes < maxBacklog
}

// Idle reports whether all letters are durable.
func (w *Writer) Idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.backlog) == 0
}

// Close stops the writer, and drops the letters that are not stored yet.
func (w *Writer) Close() {
	w.mu.Lock() // No goroutine starts after this.
	w.stop()
	w.mu.Unlock()
	w.writing.Wait()
}

func (w *Writer) run() {
	for letters := w.next(); len(letters) > 0; letters = w.next() {
		err := w.write(letters)
		pause := writeInterval
		if err == nil {
			w.Stored(w.remove(letters))
		} else {
			pause = retryInterval
			w.fail(err)
		}
		if !backoff.Sleep(w.ctx, pause) {
			return
		}
	}
}

// next returns the letters for one file. If there are none, the goroutine must end.
func (w *Writer) next() [][]byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < len(w.backlog) && size < maxBacklog; n++ {
		size += len(w.backlog[n])
	}
	w.running = n > 0
	return w.backlog[:n]
}

// remove takes stored letters off the backlog, and returns the number of the last.
func (w *Writer) remove(letters [][]byte) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, letter := range letters {
		w.bytes -= len(letter)
	}
	w.backlog = slices.Delete(w.backlog, 0, len(letters))
	w.full = false
	return w.added - int64(len(w.backlog))
}

func (w *Writer) fail(err error) {
	w.mu.Lock()
	w.full = errors.Is(err, errFull)
	w.mu.Unlock()
	if time.Since(w.reportedAt) > reportInterval && w.ctx.Err() == nil {
		w.reportedAt = time.Now()
		w.Report(fmt.Errorf("dead letters cannot be stored, so the stream waits: %w", err))
	}
}

func (w *Writer) write(letters [][]byte) error {
	ctx, cancel := context.WithTimeout(w.ctx, writeTimeout)
	defer cancel()
	store, err := w.Open()
	if err != nil {
		return err
	}
	names, size, err := list(ctx, store)
	if err != nil {
		return err
	}
	if size >= w.MaxBytes || len(names) >= maxFiles {
		return fmt.Errorf("%w, at %d MiB in %d files; export and remove them with gale dead-letters --json --delete %s, or raise %s",
			errFull, size>>20, len(names), w.Topology, conf.DeadLettersMaxMB.Name)
	}
	// A file that is no longer listed was deleted, and its letters must not come back.
	replaces, content := "", []byte(header)
	if slices.Contains(names, w.newestName) {
		replaces, content = w.newestName, w.newest
	}
	content = slices.Concat(append([][]byte{content}, letters...)...)
	name := fileName(len(content))
	if err := store.Create(ctx, name, content); err != nil {
		return err
	}
	w.newestName, w.newest = "", nil
	if len(content) < growUntil {
		w.newestName, w.newest = name, content
	}
	if replaces != "" {
		_ = store.Remove(ctx, replaces) // If the old file stays, readers skip its duplicates.
	}
	return nil
}
