package local

import (
	"os"
	"path/filepath"
)

// ResourceDir returns the resources folder beside the program's source, or
// else that in the working folder, or else the working folder itself.
func ResourceDir(sourceDir string) string {
	working, _ := os.Getwd()
	for _, dir := range []string{sourceDir, working} {
		if info, err := os.Stat(filepath.Join(dir, "resources")); err == nil && info.IsDir() {
			// Children run in other folders, from which a relative path would lead nowhere.
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(working, dir)
			}
			return filepath.Join(dir, "resources")
		}
	}
	return working
}
