package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestDeleteOldLogs(t *testing.T) {
	const unrelated = "backup/2024/data.tar notes.txt"
	for want, limits := range map[string]logLimits{
		"dead/6700/worker.log live/6700/worker.log live/6700/worker.log.1.gz live/6700/worker.log.2.gz": {100 * time.Hour, 1000, 1000},
		"live/6700/worker.log live/6700/worker.log.2.gz":                                                {2*time.Hour + 1, 1000, 1000},
		"dead/6700/worker.log live/6700/worker.log live/6700/worker.log.2.gz":                           {100 * time.Hour, 250, 1000},
		"live/6700/worker.log live/6700/worker.log.1.gz live/6700/worker.log.2.gz":                      {100 * time.Hour, 1000, 350},
		"live/6700/worker.log": {1, 1, 1},
	} {
		root, now := t.TempDir(), time.Now()
		for name, hours := range map[string]int{
			"backup/2024/data.tar": 999, "notes.txt": 999, "dead/6700/worker.log": 9, "dead/6700/worker.yaml": 999,
			"live/6700/worker.pid": 999, "live/6700/worker.log": 999, "live/6700/worker.log.1.gz": 3, "live/6700/worker.log.2.gz": 1,
		} {
			path, content, then := filepath.Join(root, name), make([]byte, 100), now.Add(-time.Duration(hours)*time.Hour)
			if strings.HasSuffix(name, ".pid") {
				content = fmt.Append(nil, os.Getpid())
			}
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600), os.Chtimes(path, then, then)); err != nil {
				t.Fatal(err)
			}
		}
		err := deleteOldLogs(root, limits, now)
		left, _ := fs.Glob(os.DirFS(root), "[dl]*/*/worker.log*")
		if got := strings.Join(left, " "); got != want || err != nil {
			t.Errorf("%v left %s, %v\nwant %s", limits, got, err, want)
		}
		if _, err := os.Stat(filepath.Join(root, "dead")); (err == nil) != strings.Contains(want, "dead") {
			t.Errorf("%v: of the ended topology's folder: %v", limits, err)
		}
		if _, err := os.Stat(filepath.Join(root, "dead/6700/worker.yaml")); err != nil && strings.Contains(want, "dead") {
			t.Errorf("%v: the log has outlasted the list of its readers", limits)
		}
		for name := range strings.FieldsSeq(unrelated) {
			if _, err := os.Stat(filepath.Join(root, name)); err != nil {
				t.Error(err)
			}
		}
	}
}
