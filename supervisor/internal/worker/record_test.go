package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// A supervisor adopts the workers of an earlier release from their records.
func TestRecordKeepsItsStoredNames(t *testing.T) {
	dir := t.TempDir()
	const stored = `{"version":1,"work":{"ID":"t-1"},"port":6700,"since":3,"incarnation":4,"logStart":5,"stderrStart":6,"spouts":["s"],"silence":7}`
	if err := os.WriteFile(filepath.Join(dir, "worker.json"), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := ReadRecord(dir)
	if err != nil || r.StderrStart == nil {
		t.Fatalf("got %+v, %v", r, err)
	}
	got := fmt.Sprintln(r.Version, r.Work.ID, r.Port, r.Since, r.Incarnation, r.LogStart, *r.StderrStart, r.Spouts, r.HeartbeatTimeout)
	if want := "1 t-1 6700 3 4 5 6 [s] 7ns\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
