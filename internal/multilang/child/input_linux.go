package child

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// AwaitsInput reports whether the child is certain to do nothing until it gets input: it has one thread, and that is
// blocked reading stdin. It is false for an event loop, and wherever /proc does not tell.
func (p *Process) AwaitsInput() bool {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.Pid()))
	call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", p.Pid()))
	return len(threads) == 1 && strings.HasPrefix(string(call), fmt.Sprint(syscall.SYS_READ, " 0x0 "))
}
