package venv

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestInstallEndsWithItsParent(t *testing.T) {
	const roleVariable = "VENV_TEST_PARENT"
	if os.Getenv(roleVariable) != "" {
		// Descriptor 3 is inherited, and stays open for as long as the install lives.
		t.Fatal(Request{}.run(t.Context(), io.Discard, "/bin/sh", "-c", "echo started >&3; exec /bin/sleep 60"))
	}
	alive, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.ExtraFiles = append(os.Environ(), roleVariable+"=1"), []*os.File{held}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	_ = held.Close()
	lines := bufio.NewReader(alive)
	_, err = lines.ReadString('\n')
	_ = parent.Process.Kill()
	_ = parent.Wait()
	if err != nil {
		t.Fatal("the install did not start:", err)
	}
	_ = alive.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(lines); err != nil {
		t.Fatal("the install outlives its parent:", err)
	}
}
