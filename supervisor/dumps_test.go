package supervisor

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/worker"
)

func (h *host) askForStacks(work gale.TopologyWork) {
	work.Profiles = []storm.ProfileRequest{{NodeInfo: storm.NodeInfo{Node: "127.0.0.1", Port: []int64{int64(h.port)}}, Action: storm.DumpStacks, TimeStamp: 1}}
	h.assign(work)
}

// launchForDump returns once the launch is over, since the supervisor refuses a dump until then. Only then does it
// pass on a changed directive.
func (h *host) launchForDump() (gale.TopologyWork, int) {
	h.Helper()
	work, pid := h.launch("t", "")
	work.Directive.Active = false
	h.assign(work)
	h.until("the worker is deactivated", func() bool { return strings.Contains(h.stdout("t"), "active false") })
	return work, pid
}

func (h *host) untilDumpFails(reason string) {
	h.Helper()
	var outcome gale.ProfileOutcome
	h.untilNimbusSees("the request is over", func() bool { outcome = h.outcome; return len(h.finished) > 0 })
	if !strings.Contains(outcome.Failure, reason) || outcome.File != "" {
		h.Errorf("got %+v, want the failure %q", outcome, reason)
	}
}

func (h *host) storedProfiles() (count int) {
	for _, file := range h.files("workers/*/" + worker.RecordFile) {
		r, _ := worker.ReadRecord(filepath.Dir(file)) // The file may just have been deleted.
		count += len(r.Work.Profiles)
	}
	return count
}

func TestAReplacementIsNotAskedForTheFrozenWorkersStacks(t *testing.T) {
	h := newHost(t, nil)
	work, pid := h.launchForDump()
	h.check(syscall.Kill(pid, syscall.SIGSTOP))
	h.askForStacks(work)
	h.until("the request is passed on", func() bool { return h.storedProfiles() == 1 })
	h.check(syscall.Kill(pid, syscall.SIGKILL))
	h.numbers("t", "pid", 2)
	h.untilDumpFails(fmt.Sprint("process ", pid, " "))
	spec, err := workerlink.ReadSpec(h.files("workers/*/" + worker.SpecFile)[0])
	h.check(err)
	if len(spec.Controls.Profiles)+h.storedProfiles() > 0 {
		t.Errorf("the replacement is asked for %v", spec.Controls.Profiles)
	}
}

func TestADumpWithoutAFileIsAFailure(t *testing.T) {
	h := newHost(t, nil)
	work, _ := h.launchForDump()
	h.askForStacks(work)
	h.untilDumpFails("could not save")
}
