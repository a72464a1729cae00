package hostcheck

import (
	"os"
	"testing"
)

func TestADeletedWorkingDirectoryIsNotUnhealthy(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if err := Check(t.Context(), nil); err != nil {
		t.Error(err)
	}
}
