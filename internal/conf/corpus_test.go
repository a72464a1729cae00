//go:build corpus

package conf

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The corpus holds other people's storm.yaml files, so it is not part of the repository.
// Beside each NAME.yaml lies SnakeYAML's value in NAME.json, or its error in NAME.error.
func TestRealFiles(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("GALE_CORPUS"), "*.yaml"))
	if len(files) == 0 {
		t.Fatal("there are no *.yaml files; run make test-corpus CORPUS=DIRECTORY")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			stem := strings.TrimSuffix(file, ".yaml")
			if want, err := os.ReadFile(stem + ".json"); err == nil {
				wantValues(t, file, string(want))
				return
			}
			refusal, err := os.ReadFile(stem + ".error")
			if err != nil {
				t.Fatal(err)
			}
			// SnakeYAML names the line on which it gave up, which may follow the faulty one.
			line, _ := strconv.Atoi(string(regexp.MustCompile(`\d+`).Find(refusal)))
			_, err = readDocument(file)
			if err == nil || !strings.Contains(err.Error(), ":"+strconv.Itoa(line)+": ") {
				wantError(t, err, file+":"+strconv.Itoa(line-1)+": ")
			}
		})
	}
}
