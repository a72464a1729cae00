package logfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func asIs(f func() error) error { return f() }

func TestAnIndexIsBoundedAndStartsAnewWithItsLog(t *testing.T) {
	dir := t.TempDir()
	x := Indexer{Log: filepath.Join(dir, "log"), File: filepath.Join(dir, "times")}
	f := must(Open(x.Log))
	defer f.Close()
	write := func(secs int64) {
		fmt.Fprint(f, "x")
		must(0, os.Chtimes(x.Log, time.Time{}, time.Unix(secs, 0)))
		must(0, x.Update(asIs))
	}
	writtenBy := func(size int64) int64 {
		_, by := ReadIndex(bytes.NewReader(must(os.ReadFile(x.File))), must(f.Stat())).WrittenBetween(size)
		return by.Unix()
	}
	for secs := range int64(maxEntries + 10) {
		write(secs + 1)
	}
	if size := must(os.Stat(x.File)).Size(); size > headerSize+maxEntries*entrySize || writtenBy(1) != 2 || writtenBy(maxEntries-1) != maxEntries-1 {
		t.Errorf("the index has %d bytes, and the times %d and %d", size, writtenBy(1), writtenBy(maxEntries-1))
	}
	for i, rotate := range []func() error{
		func() error { return Policy{MaxBytes: 1, Retained: 1}.CopyTruncate(x.Log) },
		func() error { return Policy{MaxBytes: 1, Retained: 1}.RotateIfDue(f, x.Log) },
	} {
		must(0, rotate())
		secs := int64(i+1) * 100_000
		write(secs)
		write(secs + 1)
		if writtenBy(1) != secs {
			t.Errorf("after rotation %d, the first byte has the time %d", i, writtenBy(1))
		}
	}
}

func TestCopyTruncateKeepsTheWritersDescriptorOfUse(t *testing.T) {
	f := must(Open(filepath.Join(t.TempDir(), "log")))
	defer f.Close()
	for _, text := range []string{"a", "bc", "d"} {
		fmt.Fprint(f, text)
		must(0, Policy{MaxBytes: 2, Retained: 2}.CopyTruncate(f.Name()))
	}
	if got, rotated := readAll(f.Name()); got != "abcd" || rotated != 1 {
		t.Errorf("%d rotated files and the log hold %q", rotated, got)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(appendEntry(appendEntry(nil, indexEntry{9, 1}), indexEntry{3, 2}), int64(5))
	log := must(os.Stat("."))
	f.Fuzz(func(t *testing.T, entries []byte, size int64) {
		index := ReadIndex(bytes.NewReader(append(binary.BigEndian.AppendUint64(nil, inodeOf(log)), entries...)), log)
		index.WrittenBetween(size)
		for i := 1; i < len(index.entries); i++ {
			if index.entries[i].size <= index.entries[i-1].size {
				t.Fatalf("the marks are out of order: %v", index.entries)
			}
		}
	})
}
