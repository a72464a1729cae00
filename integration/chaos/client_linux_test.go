package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	callTimeout = 3 * time.Second
	callPause   = time.Second
	// maxJobs topologies are kept running, so that each fault affects some of them.
	maxJobs = 2
)

// jobClient submits topologies of one idle shell spout, and kills the oldest.
type jobClient struct {
	run    *run
	bundle *submit.PackedTopology
	// jobs names the topologies that may still be running, the oldest first.
	jobs []string

	mu    sync.Mutex
	calls []history.Call
	// submitted is when the last acknowledged submit began.
	submitted time.Duration
}

func newJobClient(r *run) *jobClient {
	spout := model.Component{ID: "idle", Role: model.Spout, Kind: model.Shell, Command: []string{"python3", "idle.py"}}
	bundle, err := submit.PackScripts("job", model.Description{Topology: model.Topology{Components: []model.Component{spout}}}, filepath.Dir(r.script("idle.py")), nil)
	fixture.Check(r.t, err)
	return &jobClient{run: r, bundle: bundle}
}

func (j *jobClient) step() {
	ctx, cancel := context.WithTimeout(j.run.t.Context(), callTimeout)
	defer cancel()
	for len(j.jobs) > maxJobs {
		_, err := storm.KillTopologyWithOpts.Call(ctx, j.run.client, storm.KillArgs{Name: j.jobs[0], Options: storm.KillOptions{WaitSecs: new(int32(0))}})
		if j.record(history.Call{Kill: true, Name: j.jobs[0]}, err) == history.Unknown {
			return
		}
		j.jobs = j.jobs[1:]
	}
	name, began := fmt.Sprint("job", len(j.recordedCalls())), j.run.now()
	j.jobs = append(j.jobs, name)
	if j.record(history.Call{Name: name}, j.bundle.Submit(ctx, j.run.client, name, nil, io.Discard)) == history.Done {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.submitted = began
	}
}

func (j *jobClient) record(call history.Call, err error) history.Outcome {
	call.Ended, call.Outcome = j.run.now(), history.Done
	if call.Kill && errors.As(err, new(*storm.NotAliveException)) {
		call.Outcome = history.Absent
	} else if err != nil {
		call.Outcome = history.Unknown
		j.run.logf("client, of %s: %.300v", call.Name, err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls = append(j.calls, call)
	return call.Outcome
}

func (j *jobClient) recordedCalls() []history.Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.calls)
}

func (j *jobClient) hasSubmittedSince(moment time.Duration) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.submitted > moment
}

// adopt tracks again the jobs whose submit took effect only after their kill. No step may run at the same time.
func (j *jobClient) adopt(snapshot history.Snapshot) {
	for name := range snapshot.Assigned {
		if !j.run.isStream(name) && !slices.Contains(j.jobs, name) {
			j.jobs = append(j.jobs, name)
		}
	}
}
