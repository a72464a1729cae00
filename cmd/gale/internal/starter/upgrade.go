package starter

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/python"
)

// pythonLibraryDir holds a project's copy of the Python package. Only editors and tests use it.
const pythonLibraryDir = "third_party/gale-python"

// UpgradeLibrary replaces a Go project's copy of gale's library with this program's, or writes the Python package into
// a Python project. It returns the commands that finish the upgrade there.
func UpgradeLibrary(dir string) (commands []string, _ error) {
	library := filepath.Join(dir, libraryDir)
	_, err := os.Stat(filepath.Join(library, "go.mod"))
	switch {
	case err == nil:
		return []string{"go mod tidy", "go test"}, replace(library, copyLibrary)
	case isPythonProject(dir):
		return []string{"pip install ./" + pythonLibraryDir}, replace(filepath.Join(dir, pythonLibraryDir), python.WriteProject)
	}
	return nil, fmt.Errorf("%s has no copy of gale's library and no Python file; name a Python project, or a Go project that gale new has made: %w", dir, err)
}

func isPythonProject(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		return false
	}
	top, _ := fs.Glob(os.DirFS(dir), "*.py") // The patterns are valid.
	below, _ := fs.Glob(os.DirFS(dir), "*/*.py")
	return len(top)+len(below) > 0
}

// replace completes the new copy before the old one goes, so that a full disk leaves a project that builds.
func replace(library string, write func(dir string) error) error {
	staged := library + ".new"
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	if err := write(staged); err != nil {
		return err
	}
	if err := os.RemoveAll(library); err != nil {
		return err
	}
	return os.Rename(staged, library)
}
