//go:build !linux

package child

import (
	"os"
	"os/exec"
)

// Here it is left to the supervisor, which kills a worker's process group.
func dieWithParent(*exec.Cmd) {}

func killTree(p *os.Process) {
	_ = p.Kill() // It fails only if the process has ended.
}
