package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gale/gale/worker/workertest"
)

func TestLinesArePostedOnceAndABadOneIsDiverted(t *testing.T) {
	var mu sync.Mutex
	var posted strings.Builder
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "bad") {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		posted.Write(body)
	}))
	defer service.Close()

	dir, dead := t.TempDir(), 0
	// The second run goes on where the first has committed.
	for _, text := range []string{"one\r\nbad\ntwo\nthr", "one\r\nbad\ntwo\nthree\n"} {
		if err := os.WriteFile(filepath.Join(dir, "a.log"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		dead += len(workertest.Run(t, declare(dir, service.URL), workertest.Unrecorded(), workertest.Until(func() bool {
			committed, _ := os.ReadFile(filepath.Join(dir, "a.log.offset"))
			return string(committed) == fmt.Sprint(strings.LastIndex(text, "\n")+1)
		})).DeadLetters)
	}
	want := `{"topic":"a.log","value":"one"}
{"topic":"a.log","value":"two"}
{"topic":"a.log","value":"three"}
`
	if posted.String() != want || dead != 1 {
		t.Errorf("%d lines are dead letters, and these are posted:\n%s", dead, &posted)
	}
}
