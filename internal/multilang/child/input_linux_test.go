package child

import (
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/gale/gale/internal/backoff"
)

func TestOnlyAChildThatReadsAwaitsInput(t *testing.T) {
	if _, err := os.ReadFile("/proc/self/syscall"); err != nil {
		t.Skip("this kernel does not show system calls:", err)
	}
	start := func(args ...string) *Process {
		p, err := Start(exec.Command(args[0], args[1:]...), slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.Kill)
		return p
	}
	sleeper, reader := start("sleep", "600"), start("sh", "-c", "read line")
	for deadline := time.Now().Add(time.Minute); !reader.AwaitsInput(); backoff.Sleep(t.Context(), time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a child that reads is not seen to wait")
		}
	}
	if sleeper.AwaitsInput() {
		t.Error("a child that sleeps is taken to wait for input")
	}
}
