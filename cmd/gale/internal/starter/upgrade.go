package starter

import (
	"fmt"
	"os"
	"path/filepath"
)

// UpgradeLibrary replaces a Go project's copy of gale's library with this program's. It returns the commands that
// finish the upgrade there.
func UpgradeLibrary(dir string) (commands []string, _ error) {
	library := filepath.Join(dir, libraryDir)
	if _, err := os.Stat(filepath.Join(library, "go.mod")); err != nil {
		return nil, fmt.Errorf("%s has no copy of gale's library; name a Go project that gale new has made: %w", dir, err)
	}
	// The new copy is complete before the old one goes, so that a full disk leaves a project that builds.
	staged := library + ".new"
	if err := os.RemoveAll(staged); err != nil {
		return nil, err
	}
	if err := copyLibrary(staged); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(library); err != nil {
		return nil, err
	}
	return []string{"go mod tidy", "go test"}, os.Rename(staged, library)
}
