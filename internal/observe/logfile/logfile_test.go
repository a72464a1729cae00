package logfile

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// readAll returns the rotated files and then the log, oldest first.
func readAll(path string) (text string, rotated int) {
	for ; ; rotated++ {
		f, err := os.Open(fmt.Sprintf("%s.%d.gz", path, rotated+1))
		if err != nil {
			return text + string(must(os.ReadFile(path))), rotated
		}
		text += string(must(io.ReadAll(must(gzip.NewReader(f)))))
		_ = f.Close()
	}
}

func rotateIfDue(t *testing.T, p Policy, f *os.File) {
	t.Helper()
	if err := p.RotateIfDue(f, f.Name()); err != nil {
		t.Fatal(err)
	}
}

func TestRotationUnderABusyWriterLosesNothing(t *testing.T) {
	f := must(Open(filepath.Join(t.TempDir(), "new", "worker.log")))
	defer f.Close()
	stop, written := make(chan struct{}), make(chan string)
	go func() {
		var all strings.Builder
		for i := 0; ; i++ {
			select {
			case <-stop:
				written <- all.String()
				return
			default:
				fmt.Fprintln(io.MultiWriter(f, &all), i)
			}
		}
	}()
	for last := f.Name() + ".30.gz"; len(must(filepath.Glob(last))) == 0; {
		rotateIfDue(t, Policy{MaxBytes: 100, Retained: 30}, f)
	}
	close(stop)
	want := <-written
	if got, _ := readAll(f.Name()); got != want {
		t.Errorf("the files hold %d bytes of %d", len(got), len(want))
	}
}

func TestOnlyTheNewestAreRetained(t *testing.T) {
	f, p := must(Open(filepath.Join(t.TempDir(), "log"))), Policy{MaxBytes: 2, Retained: 3}
	defer f.Close()
	for _, letter := range "aabbccddeef" {
		fmt.Fprintf(f, "%c", letter)
		rotateIfDue(t, p, f)
	}
	if got, rotated := readAll(f.Name()); got != "ccddeef" || rotated != 3 {
		t.Errorf("%d rotated files and the log hold %q", rotated, got)
	}
}

func TestInterruptedAndForeignMovesAreFollowed(t *testing.T) {
	for suffix, want := range map[string]string{".rotating": "old new", ".by-logrotate": "new"} {
		f := must(Open(filepath.Join(t.TempDir(), "log")))
		defer f.Close()
		fmt.Fprint(f, "old ")
		must(0, os.Rename(f.Name(), f.Name()+suffix))
		rotateIfDue(t, Policy{MaxBytes: 100, Retained: 1}, f)
		fmt.Fprint(f, "new")
		if got, _ := readAll(f.Name()); got != want {
			t.Errorf("after a move to %s: got %q", suffix, got)
		}
	}
}
