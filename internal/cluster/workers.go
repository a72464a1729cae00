package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	errorsKept   = 10
	maxErrorSize = 16 << 10
)

func workerBeatPath(topologyID, node string, port int32) string {
	return fmt.Sprintf("%s/%s/%s-%d", workerBeatsRoot, topologyID, node, port)
}

// PutWorkerBeat stores the statistics of the worker in a slot.
func (s *State) PutWorkerBeat(ctx context.Context, node string, port int32, beat storm.ClusterWorkerHeartbeat) error {
	return s.put(ctx, workerBeatPath(beat.StormID, node, port), beat)
}

// WorkerBeats returns the statistics that are stored for each of these slots, or nil.
func (s *State) WorkerBeats(ctx context.Context, topologyID string, slots []gale.Slot) ([]*storm.ClusterWorkerHeartbeat, error) {
	var paths []string
	for _, slot := range slots {
		paths = append(paths, workerBeatPath(topologyID, slot.Node, slot.Port))
	}
	return readAll(paths, func(path string) (*storm.ClusterWorkerHeartbeat, error) {
		beat := new(storm.ClusterWorkerHeartbeat)
		err := s.get(ctx, path, beat)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrUnreadable) {
			return nil, nil
		}
		return beat, err
	})
}

// DeleteWorkerBeat removes the statistics of a worker that has left its slot.
func (s *State) DeleteWorkerBeat(ctx context.Context, topologyID, node string, port int32) error {
	return s.store.Delete(ctx, workerBeatPath(topologyID, node, port))
}

// javaForm turns Go's form encoding into that of java.net.URLEncoder.
var javaForm = strings.NewReplacer("~", "%7E", "%2A", "*")

func errorsPath(topologyID, component string) string {
	name := javaForm.Replace(url.QueryEscape(component))
	if name == "." || name == ".." {
		// ZooKeeper has no such nodes.
		name = strings.Repeat("%2E", len(name))
	}
	return errorsRoot + "/" + topologyID + "/" + name
}

// ReportError stores an error of a component, cut to 16 KiB, and drops all but the newest ten.
func (s *State) ReportError(ctx context.Context, topologyID, component string, report storm.ErrorInfo) error {
	report.Error = strings.ToValidUTF8(report.Error[:min(len(report.Error), maxErrorSize)], "\uFFFD")
	data, err := stormwire.Encode(report)
	if err != nil {
		return err
	}
	path := errorsPath(topologyID, component)
	if _, err := s.store.Append(ctx, path+"/e", data); err != nil {
		return err
	}
	if err := s.store.Put(ctx, path+"-last-error", data); err != nil {
		return err
	}
	if s.jstorm != nil {
		if err := s.reportJStormError(ctx, topologyID, component, report); err != nil {
			return err
		}
	}
	names, err := s.store.Children(ctx, path)
	for ; err == nil && len(names) > errorsKept; names = names[1:] {
		err = s.store.Delete(ctx, path+"/"+names[0])
	}
	return err
}

// Errors returns a component's errors, newest first.
func (s *State) Errors(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	var reports []storm.ErrorInfo
	err := eachChild(ctx, s, errorsPath(topologyID, component), func(_ string, report storm.ErrorInfo) {
		report.Error = conf.MaskedText(report.Error)
		reports = append(reports, report)
	})
	slices.Reverse(reports)
	if err == nil && s.jstorm != nil {
		return s.withJStormErrors(ctx, topologyID, component, reports)
	}
	return reports, err
}

// LastError is like [State.Errors], but returns at most one.
func (s *State) LastError(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	if s.jstorm != nil {
		reports, err := s.Errors(ctx, topologyID, component)
		return reports[:min(len(reports), 1)], err
	}
	var report storm.ErrorInfo
	switch err := s.get(ctx, errorsPath(topologyID, component)+"-last-error", &report); {
	case err == nil:
		report.Error = conf.MaskedText(report.Error)
		return []storm.ErrorInfo{report}, nil
	case errors.Is(err, store.ErrNotFound), errors.Is(err, ErrUnreadable):
		return nil, nil
	default:
		return nil, err
	}
}
