package local

import (
	"os"
	"path/filepath"
)

// ResourceDir returns the directory named resources beside the program's source, or else the one in the working
// directory, or else the working directory itself.
func ResourceDir(sourceDir string) string {
	working, _ := os.Getwd()
	for _, dir := range []string{sourceDir, working} {
		if info, err := os.Stat(filepath.Join(dir, "resources")); err == nil && info.IsDir() {
			// Children run in other directories, from which a relative path would lead nowhere.
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(working, dir)
			}
			return filepath.Join(dir, "resources")
		}
	}
	return working
}
