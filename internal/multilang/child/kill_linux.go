package child

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// killTree also reaches the interpreter behind a wrapper script. Each process is
// stopped first: then it neither starts children nor reaps any, so their ids stay theirs.
func killTree(p *os.Process) {
	if p.Signal(syscall.SIGSTOP) != nil {
		return
	}
	for _, pid := range childrenOf(p.Pid) {
		if descendant, err := os.FindProcess(pid); err == nil {
			killTree(descendant)
			_ = descendant.Release()
		}
	}
	_ = p.Kill() // It fails only if the process has ended.
}

// childrenOf reads every process's parent, since not every kernel lists a process's children.
func childrenOf(parent int) (pids []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		data, _ := os.ReadFile(path)
		// The line is "pid (name) state parent ...", and the name may hold anything.
		stat := string(data)
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		var pid int
		if len(fields) > 1 && fields[1] == strconv.Itoa(parent) {
			if _, err := fmt.Sscan(stat, &pid); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
