package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWritesOnlyIntoEmptyDirectories(t *testing.T) {
	for template, module := range map[string]string{"my words (v2)": "my-words-v2", "词": "topology"} {
		dir := filepath.Join(t.TempDir(), "new", template)
		if _, err := Write("Go", dir); err != nil {
			t.Fatal(err)
		}
		if _, err := Write("python", dir); !strings.Contains(fmt.Sprint(err), "already holds go.mod") {
			t.Errorf("a second project: %v", err)
		}
		if text, _ := os.ReadFile(filepath.Join(dir, "go.mod")); !strings.HasPrefix(string(text), "module example.com/"+module+"\n") {
			t.Errorf("go.mod of %q:\n%s", template, text)
		}
	}
	if _, err := Write("java", t.TempDir()); !strings.Contains(fmt.Sprint(err), "choose go or python") {
		t.Error(err)
	}
}
