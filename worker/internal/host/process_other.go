//go:build !linux

package host

import (
	"os"
	"os/exec"
)

// Here the JVM ends itself, when it finds its pipe closed.
func dieWithParent(*exec.Cmd) {}

func widenPipes(...*os.File) {}
