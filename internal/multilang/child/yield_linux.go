package child

import "syscall"

// yield lets a child run that the kernel has woken on our core.
func yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
