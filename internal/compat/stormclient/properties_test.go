package stormclient

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "creds")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPropertiesAsPeopleSaveThem(t *testing.T) {
	const clean = "# comment\nuser = ann\npass:a${b}=\\u00e9\\\n   风\n\nempty\n"
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		got, err := ReadProperties(writeFile(t, text))
		if diff := cmp.Diff(map[string]string{"user": "ann", "pass": "a${b}=é风", "empty": ""}, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	if _, err := ReadProperties(writeFile(t, "pass=\xe9")); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("got %v", err)
	}
}
