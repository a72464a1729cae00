package files

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryDirectoryAboveAFileIsSynced(t *testing.T) {
	root := t.TempDir()
	var synced []string
	d := localFileSystem{table: filepath.Join(root, "new/table"), sync: func(dir string) error {
		synced = append(synced, strings.TrimPrefix(dir, root))
		return syncDir(dir)
	}}
	check := func(err error, want ...string) {
		t.Helper()
		if err != nil || !slices.Equal(synced, want) {
			t.Errorf("synced %q with %v, want %q", synced, err, want)
		}
		synced = nil
	}
	staged := filepath.Join(d.table, "_staging/file")
	check(d.Write(staged, nil), "", "/new", "/new/table", "/new/table/_staging")
	// Another task has created the day's directory, and has not synced the table's directory yet.
	err := os.Mkdir(filepath.Join(d.table, "dt=1"), 0o755)
	check(errors.Join(err, d.Rename(staged, filepath.Join(d.table, "dt=1/hr=2/file"))), "/new/table", "/new/table/dt=1", "/new/table/dt=1/hr=2")
}
