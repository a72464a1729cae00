// Package status is the state machine of a topology's life.
//
//	ACTIVE <-> INACTIVE
//	either  -> REBALANCING -> what it was, after a wait
//	any     -> KILLED      -> removed, after a wait
//
// Each transition returns a new base and leaves the old one alone.
package status

import (
	"fmt"
	"maps"
	"time"

	"github.com/gale/gale/internal/thrift/storm"
)

func requireStable(base storm.StormBase, verb string) error {
	if base.Status == storm.Active || base.Status == storm.Inactive {
		return nil
	}
	return fmt.Errorf("cannot %s topology %q while it is %s", verb, base.Name, base.Status)
}

// Activate lets the spouts run.
func Activate(base storm.StormBase) (storm.StormBase, error) {
	err := requireStable(base, "activate")
	base.Status = storm.Active
	return base, err
}

// Deactivate pauses the spouts.
func Deactivate(base storm.StormBase) (storm.StormBase, error) {
	err := requireStable(base, "deactivate")
	base.Status = storm.Inactive
	return base, err
}

// Kill starts the wait before the removal. A second kill starts the wait again.
func Kill(base storm.StormBase, options storm.KillOptions, defaultWaitSecs int32) storm.StormBase {
	options.WaitSecs = waitSecs(options.WaitSecs, defaultWaitSecs)
	base.PrevStatus, base.Status = base.Status, storm.Killed
	base.TopologyActionOptions = &storm.TopologyActionOptions{KillOptions: &options}
	return base
}

// Rebalance starts the wait for [Rebalanced].
func Rebalance(base storm.StormBase, options storm.RebalanceOptions, defaultWaitSecs int32) (storm.StormBase, error) {
	err := requireStable(base, "rebalance")
	options.WaitSecs = waitSecs(options.WaitSecs, defaultWaitSecs)
	base.PrevStatus, base.Status = base.Status, storm.Rebalancing
	base.TopologyActionOptions = &storm.TopologyActionOptions{RebalanceOptions: &options}
	return base, err
}

func waitSecs(asked *int32, fallback int32) *int32 {
	if asked == nil {
		return &fallback
	}
	return new(max(*asked, 0))
}

// PendingRebalance returns the options of the rebalance that base waits for, if any.
func PendingRebalance(base storm.StormBase) storm.RebalanceOptions {
	if action := base.TopologyActionOptions; action != nil && action.RebalanceOptions != nil {
		return *action.RebalanceOptions
	}
	return storm.RebalanceOptions{}
}

// Rebalanced ends a rebalance: it applies the new numbers of workers and executors, and restores the previous
// status.
func Rebalanced(base storm.StormBase) storm.StormBase {
	options := PendingRebalance(base)
	if options.NumWorkers != nil {
		base.NumWorkers = *options.NumWorkers
	}
	executors := map[string]int32{}
	maps.Copy(executors, base.ComponentExecutors)
	maps.Copy(executors, options.NumExecutors)
	base.ComponentExecutors = executors
	base.Status, base.PrevStatus, base.TopologyActionOptions = base.PrevStatus, storm.Rebalancing, nil
	return base
}

// Wait returns the time until a kill or a rebalance takes effect, if one is pending.
func Wait(base storm.StormBase) (wait time.Duration, pending bool) {
	secs := PendingRebalance(base).WaitSecs
	if action := base.TopologyActionOptions; action != nil && action.KillOptions != nil {
		secs = action.KillOptions.WaitSecs
	}
	return time.Duration(*waitSecs(secs, 0)) * time.Second, base.Status == storm.Killed || base.Status == storm.Rebalancing
}
