package child

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const parentEnv = "GALE_TEST_BE_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentEnv) != "" {
		cmd := exec.Command("sleep", "600")
		cmd.ExtraFiles = []*os.File{os.Stdout}
		if _, err := Start(cmd, slog.Default()); err == nil {
			fmt.Print("!")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, script string, extra ...*os.File) *Process {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.ExtraFiles = extra
	p, err := Start(cmd, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// read returns the next n bytes of the child's output, or what there is before an error.
func read(p *Process, n int) ([]byte, error) {
	buf := make([]byte, n)
	for got := 0; got < n; {
		more, err := p.Read(buf[got:], 10*time.Millisecond)
		got += more
		if errors.Is(err, ErrGone) {
			return buf[:got], err
		}
	}
	return buf, nil
}

func TestWritesNeverBlockAndKeepTheirOrder(t *testing.T) {
	p := start(t, "exec cat")
	var want []byte
	for i := range 200 {
		piece := bytes.Repeat([]byte{byte(i)}, 10_000)
		want = append(want, piece...)
		if i%10 == 9 {
			p.Queue(piece)
		} else if err := p.Send(piece); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := read(p, len(want)); !bytes.Equal(got, want) {
		t.Errorf("got %d bytes of %d, or others, %v", len(got), len(want), err)
	}
}

func TestAnswersToADeafChildAreBounded(t *testing.T) {
	p := start(t, "exec sleep 600")
	p.Queue(make([]byte, 1<<20))
	for range 4 * maxUnsentReplies {
		if p.Send([]byte{0}) != nil {
			return
		}
	}
	t.Error("Send never failed")
}

func TestExplainGivesTheExitAndTheLastLines(t *testing.T) {
	p := start(t, "seq 100 >&2; printf unfinished >&2; exit 3")
	_, err := read(p, 1)
	got := p.KillAndExplain(err).Error()
	if !strings.Contains(got, "exit status 3") || !strings.HasSuffix(got, "99\n100\nunfinished") || strings.Count(got, "\n") != keptLines {
		t.Error(got)
	}
}

func TestDeathIsSeenThoughAGrandchildHoldsThePipe(t *testing.T) {
	// The grandchild ends when its input does, at the test's cleanup.
	p := start(t, "exec 4<&0; cat <&4 & printf x")
	if got, err := read(p, 2); string(got) != "x" || !errors.Is(err, ErrGone) {
		t.Errorf("read %q, %v", got, err)
	}
}

// lifeline returns a pipe's end for processes to inherit, and a function that
// waits for their first byte, calls kill, and then waits until all have ended.
func lifeline(t *testing.T) (*os.File, func(kill func())) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere this is the supervisor's job")
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	return w, func(kill func()) {
		defer r.Close()
		_, _ = w.Close(), r.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := r.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		kill()
		if _, err := io.ReadAll(r); err != nil {
			t.Errorf("a process lives on: %v", err)
		}
	}
}

func TestStopEndsAStubbornChildAndItsChildren(t *testing.T) {
	w, check := lifeline(t)
	check(start(t, "(sleep 600 & printf ! >&3; wait) & wait", w).Stop)
}

func TestChildEndsWithItsParent(t *testing.T) {
	w, check := lifeline(t)
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout = append(os.Environ(), parentEnv+"=1"), w
	_, err := parent.StdinPipe()
	if err = errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	check(func() { _, _ = parent.Process.Kill(), parent.Wait() })
}
