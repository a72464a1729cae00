package shell

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/python"
)

const (
	// batchedMaxPending stands in for the default of topology.shellbolt.max.pending, which would keep batches small.
	batchedMaxPending = 1024
	// A spout's batches double up to maxSpoutBatch while each takes less than spoutBatchTime.
	maxSpoutBatch  = 256
	spoutBatchTime = 5 * time.Millisecond
)

// offerBatching offers the batched protocol to a child that is yet to start, and puts the modules on its path with
// which pystorm accepts that. It returns their directory, or "" if it makes no offer.
func offerBatching(cmd *exec.Cmd, info *taskinfo.Info, codec shellwire.Codec) (string, error) {
	// A trace is for people, who know Storm's messages and could not read the short forms.
	if !conf.ShellBatched.Get(info.Conf) || conf.ShellTrace.Get(info.Conf) || codec == (shellwire.MessagePack{Pyleus: true}) {
		return "", nil
	}
	dir, err := os.MkdirTemp(info.PidDir, "python-")
	if err != nil {
		return "", err
	}
	path := dir
	for _, variable := range slices.Backward(cmd.Env) {
		if own, ok := strings.CutPrefix(variable, "PYTHONPATH="); ok {
			// An empty entry would stand for the working directory.
			if own != "" {
				path += string(os.PathListSeparator) + own
			}
			break
		}
	}
	cmd.Env = append(cmd.Env, "PYTHONPATH="+path, fmt.Sprint(shellwire.BatchedEnv, "=", shellwire.BatchedVersion))
	return dir, python.WritePath(dir)
}

// pendingLimits returns the most tuples that a bolt's child may have been sent and not have reached. The limit is higher
// only for tracked tuples, since those are replayed if a crash or a stop leaves them in the child.
func pendingLimits(cfg conf.Config, batched bool) (untracked, tracked int64) {
	limit := conf.TopologyShellboltMaxPending.Get(cfg)
	// Storm's clients may store the default with a topology, so its value cannot count as a choice.
	if batched && limit == conf.TopologyShellboltMaxPending.Get(nil) {
		return int64(limit), batchedMaxPending
	}
	return int64(limit), int64(limit)
}

// nextSpoutBatch returns the limit of a spout's next batch, after one that took this long. An emit waits for credit,
// so the batches are small behind a slow bolt, and the spout soon sees its acks, a barrier or a stop.
func nextSpoutBatch(limit int, took time.Duration) int {
	if took < spoutBatchTime {
		return min(2*limit, maxSpoutBatch)
	}
	return max(int(time.Duration(limit)*spoutBatchTime/took), 1)
}
