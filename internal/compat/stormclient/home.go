// Package stormclient does for the verbs of Storm's command line what its script and its Java client classes do: it
// finds the installation ([FindHome]), prints values as Java would, reads properties files and runs storm shell.
package stormclient

import (
	"os"
	"os/exec"
	"path/filepath"
)

// FindHome returns the installation that a program belongs to, as Storm's script finds its own: the parent of the
// program's bin directory, if that has conf/storm.yaml. Otherwise it returns "". It follows symbolic links one at a
// time, because one of them may lie in a Storm's bin while its target does not.
func FindHome(program string) string {
	program, err := exec.LookPath(program)
	for links := 0; err == nil && links < 16; links++ {
		dir, _ := filepath.Abs(filepath.Dir(program))
		if _, err := os.Stat(filepath.Join(dir, "..", "conf", "storm.yaml")); err == nil && filepath.Base(dir) == "bin" {
			return filepath.Dir(dir)
		}
		program, err = os.Readlink(program)
		if !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
	}
	return ""
}
