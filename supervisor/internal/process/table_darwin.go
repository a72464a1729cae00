package process

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func allPids() (pids []int) {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range table {
		pids = append(pids, int(p.Proc.P_pid))
	}
	return pids
}

func inspect(pid int) (status, bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || p.Proc.P_stat == zombie {
		return status{}, false
	}
	start := p.Proc.P_starttime.Nano()
	return status{Identity{pid, strconv.FormatInt(start, 10)}, int(p.Eproc.Pgid), start}, true
}

// environment returns a process's arguments and variables, separated by NULs, or nothing if it is another user's.
func environment(pid int) []byte {
	variables, _ := unix.SysctlRaw("kern.procargs2", pid)
	return variables
}

func arguments(pid int) []byte { return environment(pid) }
