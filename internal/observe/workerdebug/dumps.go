// Package workerdebug asks a topology's workers for dumps, and says what they sample.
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

// ErrUnconfirmed says that a request stands, and nothing is known of its outcome.
var ErrUnconfirmed = errors.New("the request stands, but no dump is confirmed yet; look among the worker's files")

// IsDump reports whether an action asks for the stacks or the heap.
func IsDump(action storm.ProfileAction) bool {
	return action == storm.DumpStacks || action == storm.DumpHeap
}

// AwaitDump returns the name of the file that a request has led to, or says why there is none.
func AwaitDump(ctx context.Context, nimbus thrift.Caller, topologyID string, request storm.ProfileRequest, timeout time.Duration) (string, error) {
	// Another's request for the same dump replaces this one, and serves as well.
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
