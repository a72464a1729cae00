package deadletters

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADirectoryOfCheckpointsIsNotTakenForOneWithoutDeadLetters(t *testing.T) {
	dir := t.TempDir()
	inner := filepath.Join(dir, "dead-letters", "orders")
	if err := os.MkdirAll(inner, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(t.Context(), nil, dir); err == nil || !strings.Contains(err.Error(), inner) {
		t.Error(err)
	}
}
