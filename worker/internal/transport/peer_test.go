package transport

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"
)

func TestAConnectionIsNotPutDownToItsFirstSender(t *testing.T) {
	sender, receiver := newTestWorker(t, "a", 1, 1, false), newTestWorker(t, "b", 1, 1, false)
	assign(1, sender, receiver, receiver.port, sender, receiver)
	var stacks strings.Builder
	pprof.Do(t.Context(), pprof.Labels("task", "1"), func(context.Context) {
		sender.send(0)
		await(t, "the tuple arrives", func() bool { return len(receiver.got()) == 1 })
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
	})
	if n := strings.Count(stacks.String(), `"task":"1"`); n != 1 {
		t.Errorf("%d goroutines have the task's label, and only its own should:\n%s", n, &stacks)
	}
}
