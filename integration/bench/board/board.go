// Package board is the scoreboard on which a measured topology shows its counts: a file that every
// task maps into memory. Counting a tuple is one plain store, on every system.
// testdata/Board.java has the same layout.
package board

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// Board is the mapped file. Each cell has one writer, and cache lines to itself.
type Board struct {
	// Stop asks the spout to end.
	Stop Cell
	// Submitted is the Unix time, in nanoseconds, at which a peer's client began to submit.
	Submitted              Cell
	Emitted, Acked, Failed Cell
	// Arrived has a cell for each task of the sink.
	Arrived [2]Cell
	// Latencies is a ring of nanoseconds, indexed by the number of the arrival.
	Latencies [1 << 16]int64
}

// Cell is one number.
type Cell struct {
	N int64
	_ [120]byte
}

const size = int(unsafe.Sizeof(Board{}))

// Open maps the board in dir, and makes it if it is missing. With no dir it is private.
func Open(dir string) (*Board, error) {
	fd, flags := -1, syscall.MAP_ANON|syscall.MAP_PRIVATE
	if dir != "" {
		f, err := os.OpenFile(filepath.Join(dir, "board"), os.O_RDWR|os.O_CREATE, 0o644)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if err := f.Truncate(int64(size)); err != nil {
			return nil, err
		}
		fd, flags = int(f.Fd()), syscall.MAP_SHARED
	}
	memory, err := syscall.Mmap(fd, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	if err != nil {
		return nil, err
	}
	return (*Board)(unsafe.Pointer(&memory[0])), nil
}

// Close unmaps the board.
func (b *Board) Close() error {
	return syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(b)), size))
}

// SignIn records in dir that this process runs a task. It does nothing if dir is empty.
func SignIn(dir, component string, task int) error {
	if dir == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("task.%d.%s.%d", os.Getpid(), component, task)), nil, 0o644)
}

// Workers returns, by process id, the component of each task that has signed in, sorted.
func Workers(dir string) (map[int][]string, error) {
	entries, err := os.ReadDir(dir)
	workers := map[int][]string{}
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "."); len(parts) == 4 && parts[0] == "task" {
			pid, malformed := strconv.Atoi(parts[1])
			workers[pid], err = append(workers[pid], parts[2]), errors.Join(err, malformed)
		}
	}
	return workers, err
}
