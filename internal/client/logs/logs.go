// Package logs reads the logs of a topology's workers once ([Read]), or follows them as tail -f does ([Follow]).
// Package logview fetches the lines from each host's log viewer, and merges them by time.
package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const followInterval = 500 * time.Millisecond

// NewClient returns a client of the cluster's log viewers. If cfg has the default port, Nimbus is asked for the real
// one, because a client's storm.yaml seldom sets it.
func NewClient(ctx context.Context, nimbus thrift.Caller, cfg conf.Config) (*logview.Client, error) {
	viewers := conf.HTTPSettingsOf(cfg, "logviewer")
	if viewers.Port == conf.LogviewerPort.Get(nil) {
		clusterConf, err := nimbusclient.ClusterConf(ctx, nimbus)
		if err != nil {
			return nil, err
		}
		viewers = conf.HTTPSettingsOf(clusterConf, "logviewer")
	}
	return logview.NewClient(nimbus, cfg, viewers), nil
}

// Reader answers one query. [logview.Client] implements it.
type Reader interface {
	Read(ctx context.Context, topologyID string, q logview.Query) (logview.Result, error)
}

// PrintFunc shows notes about the logs, and then their lines.
type PrintFunc func(notes []string, lines []logview.Line) error

// Read prints the answer to one query. If some hosts do not answer, it prints the lines of the others and then fails.
func Read(ctx context.Context, reader Reader, topologyID string, q logview.Query, show PrintFunc) error {
	answer, err := reader.Read(ctx, topologyID, q)
	if err != nil {
		return err
	}
	if err := show(slices.Concat(answer.Notes, movedNote(answer.Topology, q.Worker)), answer.Lines); err != nil {
		return err
	}
	if len(answer.Failures) > 0 {
		return errors.New(strings.Join(answer.Failures, "\n"))
	}
	return nil
}

// Follow prints new lines until ctx ends, or until the topology is gone and its last lines are printed.
//
// If the first query fails, so does Follow. A later failure becomes a note, and the next query goes on from the same
// cursors. A note is printed when it first appears, and not again for as long as it keeps applying.
func Follow(ctx context.Context, reader Reader, topologyID string, q logview.Query, show PrintFunc) error {
	var lastNotes []string
	for ctx.Err() == nil {
		answer, err := reader.Read(ctx, topologyID, q)
		switch {
		case ctx.Err() != nil, errors.As(err, new(*storm.NotAliveException)):
			return nil
		case err != nil && q.Cursors == nil:
			return err
		case err != nil:
			answer.Failures = []string{err.Error()}
		default:
			q.Cursors = answer.Cursors
		}
		notes := slices.Concat(answer.Notes, answer.Failures, movedNote(answer.Topology, q.Worker))
		newNotes := slices.DeleteFunc(slices.Clone(notes), func(note string) bool { return slices.Contains(lastNotes, note) })
		lastNotes = notes
		if err := show(newNotes, answer.Lines); err != nil {
			return err
		}
		if answer.More {
			continue
		}
		if answer.Topology.EndedSecs > 0 {
			return nil
		}
		backoff.Sleep(ctx, followInterval)
	}
	return nil
}

// movedNote returns a note that names the topology's present workers, if it has left the slot at this address.
func movedNote(t gale.TopologyLogs, address string) []string {
	if w, _ := logview.Worker(t, address); !w.Former || t.EndedSecs > 0 {
		return nil
	}
	var present []string
	for _, w := range t.Workers {
		if !w.Former {
			present = append(present, w.Address())
		}
	}
	return []string{fmt.Sprintf("%s has left %s; its workers are now %v", t.Name, address, present)}
}
