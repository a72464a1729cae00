package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// bootID makes start times, which count from the boot, unique.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

func allPids() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func inspect(pid int) (status, bool) {
	// The fields of proc_pid_stat(5), counted from the one after the program's name.
	const state, group, threads, startTime = 0, 2, 17, 19
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	// A zombie keeps its ports until its last thread has gone.
	if err != nil || len(fields) <= startTime || fields[state] == "Z" && fields[threads] == "1" {
		return status{}, false
	}
	s := status{Identity: Identity{pid, bootID() + "/" + fields[startTime]}}
	s.group, _ = strconv.Atoi(fields[group])
	s.age, _ = strconv.ParseInt(fields[startTime], 10, 64)
	return s, true
}

// environment returns a process's variables, separated by NULs, or nothing if it is another user's.
func environment(pid int) []byte {
	variables, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return variables
}

// arguments returns a process's arguments, separated by NULs.
func arguments(pid int) []byte {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return line
}
