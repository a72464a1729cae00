package takeover

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/java/jvm"
)

func TestAJavaSupervisorsWorkerIsKnownByItsArguments(t *testing.T) {
	id := uuid.NewString()
	// As under Storm, a wrapper comes first. The worker says its pid, and waits.
	wrapper := exec.Command("sh", "-c", `"$@"; :`, "wrapper", "sh", "-c", "echo $$; read line", "-Dworker.id="+id, id)
	stdin, _ := wrapper.StdinPipe()
	stdout, _ := wrapper.StdoutPipe()
	if err := wrapper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = stdin.Close(), wrapper.Wait() }()
	var worker int
	if _, err := fmt.Fscan(stdout, &worker); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		id   string
		pids []int
		want int
	}{
		"running":         {id, []int{os.Getpid(), worker}, worker},
		"still starting":  {id, nil, worker},
		"never started":   {uuid.NewString(), nil, 0},
		"with a used pid": {uuid.NewString(), []int{worker}, 0},
	} {
		got := 0
		if group := findProcess(jvm.RecordedWorker{Worker: jvm.Worker{ID: c.id}, Pids: c.pids}, "mark"); group != nil {
			got = group.Pid
		}
		if got != c.want {
			t.Errorf("%s: got process %d, want %d", name, got, c.want)
		}
	}
}
