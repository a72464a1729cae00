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

func TestANewRepositoryKeepsItsFilesAndItsLibraryIsUpgraded(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	write("README.md", "mine")
	write(".gitignore", "*.log")
	if _, err := UpgradeLibrary(dir); !strings.Contains(fmt.Sprint(err), "has no copy") {
		t.Errorf("an upgrade without a project: %v", err)
	}
	if _, err := Write("go", dir); err != nil {
		t.Fatal(err)
	}
	if read("README.md") != "mine" || !strings.HasPrefix(read(".gitignore"), "*.log\n.gale/\n") {
		t.Errorf("README.md is %q, and .gitignore %q", read("README.md"), read(".gitignore"))
	}

	const changed, removed = libraryDir + "/worker/main.go", libraryDir + "/worker/removed.go"
	current := read(changed)
	write(changed, "old")
	write(removed, "old")
	write("main.go", "mine")
	if _, err := UpgradeLibrary(dir); err != nil {
		t.Fatal(err)
	}
	if read(changed) != current || read(removed) != "" || read("main.go") != "mine" {
		t.Error("the library is not the current one, or the project has changed")
	}
}
