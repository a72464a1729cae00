// Package profiling asks a topology's workers for a CPU profile, or for a dump of their heap or stacks. See [Run].
package profiling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/observe/workerdebug"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// dumpTimeouts bound the wait for a dump. For stacks that is longer than the supervisor's own time-out, so that its
// reason for a failure arrives first.
var dumpTimeouts = map[storm.ProfileAction]time.Duration{storm.DumpStacks: 40 * time.Second, storm.DumpHeap: 3 * time.Minute}

// Request says what to profile.
type Request struct {
	Topology string
	// Action is a dump, or else storm.StopProfile, by which Storm means "record the CPU until the time stamp".
	Action storm.ProfileAction
	// Duration is how long the CPU is recorded.
	Duration time.Duration
	// Worker is the host:port of the only worker to ask, or nil for all.
	Worker *string
}

// Result says where one worker's profile goes.
type Result struct {
	// Dir is the worker's directory on Host, below the log directory. It ends in a slash.
	Host, Dir string
	// File is the name of a dump. It is empty for a CPU profile, which is still being recorded.
	File string
}

// Run asks all chosen workers first, so that their profiles cover the same moment. It then waits for each dump, and
// calls report for each worker that has not failed. One worker's failure does not stop the wait for the others.
func Run(ctx context.Context, nimbus thrift.Caller, r Request, report func(Result) error) error {
	info, err := topologies.Info(ctx, nimbus, r.Topology)
	if err != nil {
		return err
	}
	workers, err := chooseWorkers(info, r.Worker)
	if err != nil {
		return err
	}
	stamp := time.Now()
	if r.Action == storm.StopProfile {
		stamp = stamp.Add(r.Duration)
	}
	var requests []storm.ProfileRequest
	for _, worker := range workers {
		request := storm.ProfileRequest{NodeInfo: worker, Action: r.Action, TimeStamp: stamp.UnixMilli()}
		if _, err := storm.SetWorkerProfiler.Call(ctx, nimbus, storm.ProfilerArgs{ID: info.ID, ProfileRequest: request}); err != nil {
			return err
		}
		requests = append(requests, request)
	}
	var failures []error
	for _, request := range requests {
		worker := request.NodeInfo
		result := Result{Host: worker.Node, Dir: fmt.Sprintf("workers-artifacts/%s/%d/", info.ID, worker.Port[0])}
		if workerdebug.IsDump(r.Action) {
			result.File, err = workerdebug.AwaitDump(ctx, nimbus, info.ID, request, time.Until(stamp.Add(dumpTimeouts[r.Action])))
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", addressOf(worker), err))
				continue
			}
		}
		failures = append(failures, report(result))
	}
	return errors.Join(failures...)
}

// chooseWorkers returns the worker at the given address, or with nil all of the topology's workers, sorted by address.
func chooseWorkers(info storm.TopologyInfo, only *string) (chosen []storm.NodeInfo, _ error) {
	workers := map[string]storm.NodeInfo{}
	for _, e := range info.Executors {
		worker := storm.NodeInfo{Node: e.Host, Port: []int64{int64(e.Port)}}
		workers[addressOf(worker)] = worker
	}
	addresses := slices.Sorted(maps.Keys(workers))
	for _, address := range addresses {
		if only == nil || *only == address {
			chosen = append(chosen, workers[address])
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s has no such worker; its workers are %v", info.Name, addresses)
	}
	return chosen, nil
}

func addressOf(worker storm.NodeInfo) string {
	return net.JoinHostPort(worker.Node, strconv.FormatInt(worker.Port[0], 10))
}
