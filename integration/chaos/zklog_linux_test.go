package chaos

import (
	"encoding/binary"
	"hash/adler32"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
)

// committedLog returns the transactions that a majority of the ZooKeepers has logged. One that only a single server has may never have been committed.
func (c *cluster) committedLog() (log []history.Transaction) {
	changes, holders := map[int64][]history.Transaction{}, map[int64]int{}
	for _, d := range c.zooKeepers {
		own := map[int64][]history.Transaction{}
		files, _ := filepath.Glob(d.disk.path("version-2/log.*"))
		for _, file := range files {
			data, err := os.ReadFile(file)
			fixture.Check(c.t, err)
			readLog(data, own)
		}
		for zxid := range own {
			holders[zxid]++
		}
		maps.Copy(changes, own)
	}
	for _, zxid := range slices.Sorted(maps.Keys(changes)) {
		if 2*holders[zxid] > len(c.zooKeepers) {
			log = append(log, changes[zxid]...)
		}
	}
	return log
}

// jute reads ZooKeeper's encoding. Past the end it finds zeros.
type jute []byte

func (j *jute) take(n int) []byte {
	if n < 0 || n > len(*j) {
		*j = nil
		return make([]byte, 8)
	}
	head := (*j)[:n]
	*j = (*j)[n:]
	return head
}

func (j *jute) int32() int32   { return int32(binary.BigEndian.Uint32(j.take(4))) }
func (j *jute) int64() int64   { return int64(binary.BigEndian.Uint64(j.take(8))) }
func (j *jute) buffer() []byte { return j.take(int(j.int32())) }

// readLog reads a file up to its padding, or to an entry that a kill has cut short.
func readLog(file jute, changes map[int64][]history.Transaction) {
	const headerBytes = 16
	for file.take(headerBytes); ; file.take(1) {
		checksum, entry := file.int64(), jute(file.buffer())
		if checksum != int64(adler32.Checksum(entry)) {
			return
		}
		// The header has the session, the client's own number, the zxid, the time and the operation.
		session, _, zxid, _ := entry.int64(), entry.int32(), entry.int64(), entry.int64()
		changes[zxid] = readChanges(entry.int32(), entry, history.Transaction{Zxid: zxid, Session: session})
	}
}

// ZooKeeper's numbers for its operations.
var operations = map[int32]history.Op{1: history.Create, 15: history.Create, 2: history.Delete, 5: history.Set, -11: history.End}

const multi = 14

func readChanges(code int32, body jute, t history.Transaction) (changes []history.Transaction) {
	if code == multi {
		for range body.int32() {
			changes = append(changes, readChanges(body.int32(), body.buffer(), t)...)
		}
		return changes
	}
	t.Op = operations[code]
	if t.Op == "" {
		return nil
	}
	if t.Op != history.End {
		t.Path = string(body.buffer())
	}
	return []history.Transaction{t}
}
