// Package workerdebug is the client's side of debugging a running topology: it waits for workers' stack and heap dumps,
// and reports which components' tuples are being sampled.
package workerdebug

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const pollInterval = 200 * time.Millisecond

// ErrUnconfirmed says that a dump was requested, but that its outcome is not known.
var ErrUnconfirmed = errors.New("the request stands, but no dump is confirmed yet; look among the worker's files")

// IsDump reports whether an action asks for the stacks or the heap.
func IsDump(action storm.ProfileAction) bool {
	return action == storm.DumpStacks || action == storm.DumpHeap
}

// AwaitDump waits for a requested dump, and returns the name of its file.
func AwaitDump(ctx context.Context, nimbus thrift.Caller, topologyID string, request storm.ProfileRequest, timeout time.Duration) (string, error) {
	// Someone else's request for the same dump replaces this one, and its result is just as good.
	same := func(r storm.ProfileRequest) bool {
		return r.Action == request.Action && r.NodeInfo.Node == request.NodeInfo.Node && slices.Equal(r.NodeInfo.Port, request.NodeInfo.Port)
	}
	for deadline := time.Now().Add(timeout); ; {
		profiles, err := gale.GetProfiles.Call(ctx, nimbus, storm.IDArgs{ID: topologyID})
		if nimbusclient.IsUnknown(err) {
			return "", ErrUnconfirmed
		} else if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(profiles.Pending, same) {
			at := slices.IndexFunc(profiles.Outcomes, func(o gale.ProfileOutcome) bool { return same(o.Request) && o.Request.TimeStamp >= request.TimeStamp })
			if at < 0 {
				return "", errors.New("the worker has left its slot, or another Nimbus leads, and no dump is confirmed; ask again")
			}
			return fileOf(profiles.Outcomes[at])
		}
		if time.Now().After(deadline) || !backoff.Sleep(ctx, pollInterval) {
			return "", ErrUnconfirmed
		}
	}
}

func fileOf(o gale.ProfileOutcome) (string, error) {
	switch {
	case o.Failure != "":
		return "", fmt.Errorf("no dump could be had: %s", o.Failure)
	case o.File == "":
		return "", ErrUnconfirmed // The supervisor is of an earlier release.
	}
	return o.File, nil
}
