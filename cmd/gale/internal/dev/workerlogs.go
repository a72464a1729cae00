package dev

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/model/artifacts"
)

const (
	followInterval = 100 * time.Millisecond
	// maxFollowBytes bounds what is read of a log at a time.
	maxFollowBytes = 4 << 20
)

// followWorkerLogs copies what the workers of the cluster in dir write to their logs, until ctx has ended and the rest
// is copied.
func followWorkerLogs(ctx context.Context, dir string, out io.Writer) {
	copied := map[string]int64{}
	for last := false; !last; {
		last = !backoff.Sleep(ctx, followInterval)
		_ = filepath.WalkDir(filepath.Join(dir, "logs"), func(path string, entry fs.DirEntry, err error) error {
			// JStorm's own configuration names a log after its topology and its port.
			if err == nil && (slices.Contains(artifacts.Logs(), entry.Name()) || strings.Contains(entry.Name(), "-worker-") && filepath.Ext(path) == ".log") {
				copied[path] = copyLines(path, copied[path], out)
			}
			return nil
		})
	}
}

// copyLines copies a file's whole lines from an offset on, and returns the next offset.
func copyLines(path string, offset int64, out io.Writer) int64 {
	f, err := os.Open(path)
	if err != nil {
		return offset
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() < offset {
		offset = 0 // It was rotated.
	}
	for {
		text, _ := io.ReadAll(io.NewSectionReader(f, offset, maxFollowBytes)) // The next round tries again.
		more := len(text) == maxFollowBytes
		if !more {
			text = text[:bytes.LastIndexByte(text, '\n')+1]
		}
		_, _ = out.Write(text) // The run goes on behind a closed pipe.
		offset += int64(len(text))
		if !more {
			return offset
		}
	}
}
