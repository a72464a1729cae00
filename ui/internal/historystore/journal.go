package historystore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/ui/internal/alert"
)

const (
	journalFile = "journal.jsonl"
	// maxJournalBytes is the size at which the file is rewritten without the entries that were dropped.
	maxJournalBytes = 2 * maxFileBytes
)

// Entry is either a change of an alert or an event of a topology.
type Entry struct {
	Time     time.Time `json:"time"`
	Topology string    `json:"topology"`
	// Readers are those who could read the topology at that time.
	Readers auth.TopologyACL `json:"readers"`
	Alert   *alert.Alert     `json:"alert,omitempty"`
	Event   *gale.Event      `json:"event,omitempty"`
	// TopologyID is set with Event.
	TopologyID string `json:"topologyId,omitempty"`

	bytes int
}

// Journal holds the entries in memory, and as lines of JSON in a file. It is safe for concurrent use, but only one goroutine may add to it.
type Journal struct {
	dir *Dir
	// fileBytes is the size of the file. After a failure it is above the limit, so that the next write replaces the file.
	fileBytes int
	triedAt   time.Time

	mu sync.Mutex
	// The elements of entries are never changed, so readers can keep the slice without the lock.
	entries []Entry
}

// OpenJournal reads the journal that is stored in dir.
func OpenJournal(dir *Dir, now time.Time) *Journal {
	data, _ := dir.read(journalFile, maxJournalBytes)
	entries, damaged := parseJournal(data)
	j := &Journal{dir: dir, entries: trimEntries(entries, now), fileBytes: len(data)}
	if damaged {
		dir.recordDamage(journalFile)
		j.fileBytes = maxJournalBytes + 1
	}
	return j
}

func parseJournal(data []byte) (entries []Entry, damaged bool) {
	for line := range bytes.Lines(data) {
		e := Entry{bytes: len(line)}
		if !bytes.HasSuffix(line, []byte("\n")) || json.Unmarshal(line, &e) != nil || (e.Alert == nil) == (e.Event == nil) {
			damaged = true
		} else {
			entries = append(entries, e)
		}
	}
	return entries, damaged
}

func encodeEntry(e Entry) []byte {
	line, err := json.Marshal(e)
	if err != nil {
		return nil // An alert's value is not finite.
	}
	return append(line, '\n')
}

// Entries returns all entries, in the order in which they were added. The caller must not change them.
func (j *Journal) Entries() []Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}

// Add appends entries. It should also be called regularly with none, to drop expired entries and to retry a write
// that has failed.
func (j *Journal) Add(now time.Time, added ...Entry) {
	if len(added) == 0 && now.Sub(j.triedAt) < FlushInterval {
		return
	}
	j.triedAt = now
	entries, lines := j.Entries(), []byte{}
	for _, e := range added {
		line := encodeEntry(e)
		e.bytes = len(line)
		if e.bytes > 0 {
			entries, lines = append(entries, e), append(lines, line...)
		}
	}
	entries = trimEntries(entries, now)
	j.mu.Lock()
	j.entries = entries
	j.mu.Unlock()
	if j.dir.path == "" {
		return
	}
	err := j.write(entries, lines)
	j.dir.recordWrite(journalFile, err)
	if err != nil {
		j.fileBytes = maxJournalBytes + 1
	}
}

func (j *Journal) write(entries []Entry, newLines []byte) error {
	j.fileBytes += len(newLines)
	if j.fileBytes > maxJournalBytes {
		var all []byte
		for _, e := range entries {
			all = append(all, encodeEntry(e)...)
		}
		j.fileBytes = len(all)
		return j.dir.replace(journalFile, all)
	}
	file, err := os.OpenFile(filepath.Join(j.dir.path, journalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(newLines)
	return cmp.Or(err, file.Close())
}

// trimEntries drops the entries that have expired. While the rest are too large, it drops the oldest tenth of the
// largest source, where a source is one topology's alerts or its events. So one topology's crash loop pushes out
// neither the history of other topologies nor its own alerts.
func trimEntries(entries []Entry, now time.Time) []Entry {
	type source struct {
		topology string
		alerts   bool
	}
	expired := func(e Entry) bool { return now.Sub(e.Time) > Retention }
	if slices.ContainsFunc(entries, expired) {
		entries = slices.DeleteFunc(slices.Clone(entries), expired)
	}
	for {
		total, sizes := 0, map[source]int{}
		for _, e := range entries {
			total += e.bytes
			sizes[source{e.Topology, e.Alert != nil}] += e.bytes
		}
		if total <= maxFileBytes {
			return entries
		}
		largest := slices.MaxFunc(slices.Collect(maps.Keys(sizes)), func(a, b source) int { return sizes[a] - sizes[b] })
		excess, kept := sizes[largest]/10, make([]Entry, 0, len(entries))
		for _, e := range entries {
			if excess >= 0 && (source{e.Topology, e.Alert != nil}) == largest {
				excess -= e.bytes
			} else {
				kept = append(kept, e)
			}
		}
		entries = kept
	}
}
