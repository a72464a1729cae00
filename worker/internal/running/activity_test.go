package running

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestAChildIsSeenBehindItsLauncher(t *testing.T) {
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err != nil {
		t.Skip("this system does not list a process's children:", err)
	}
	for work, want := range map[string]bool{"while :; do :; done": true, "sleep 600": false} {
		launcher := exec.Command("sh", "-c", "(echo; "+work+") & wait")
		launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		started, err := launcher.StdoutPipe()
		if err == nil {
			err = launcher.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		_, _ = started.Read(make([]byte, 1))
		// The launcher itself runs for a moment, so one look proves nothing.
		tick, agreeing := time.NewTicker(10*time.Millisecond), 0
		for samples := 0; agreeing < 30 && samples < 6000; samples++ {
			<-tick.C
			agreeing++
			if runs, seen := isRunnable(launcher.Process.Pid); !seen || runs != want {
				agreeing = 0
			}
		}
		tick.Stop()
		if agreeing < 30 {
			t.Errorf("%q computes: want %v", work, want)
		}
		_ = syscall.Kill(-launcher.Process.Pid, syscall.SIGKILL)
		_ = launcher.Wait()
	}
}
