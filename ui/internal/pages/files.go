package pages

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/logview"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/internal/web"
	"github.com/gale/gale/thrift/storm"
	"github.com/gale/gale/ui/internal/flame"
)

const (
	maxFiles         = 4
	maxRecordingSecs = 600
)

func (p Pages) lines(r *http.Request) (any, error) {
	var q logview.Query
	if err := web.ReadJSON(r, &q); err != nil {
		return nil, err
	} else if len(q.Files) > maxFiles {
		return nil, web.Errorf(http.StatusBadRequest, "ask for up to %d files at a time", maxFiles)
	}
	return p.Logs.Read(r.Context(), r.PathValue("id"), q)
}

func (p Pages) worker(r *http.Request) (meter.Worker, error) {
	if r.FormValue("worker") == "" {
		return meter.Worker{}, web.Errorf(http.StatusBadRequest, "name a worker with ?worker=HOST:PORT")
	}
	workers, err := p.Logs.Workers(r.Context(), r.PathValue("id"), r.FormValue("worker"))
	if err != nil {
		return meter.Worker{}, err
	}
	return workers[0], nil
}

func (p Pages) files(r *http.Request) (any, error) {
	w, err := p.worker(r)
	if err != nil {
		return nil, err
	}
	return p.Logs.Files(r.Context(), r.PathValue("id"), w)
}

// file passes a download on, so that a browser needs to reach no other host.
func (p Pages) file(w http.ResponseWriter, r *http.Request) {
	worker, err := p.worker(r)
	var content io.ReadCloser
	if err == nil {
		content, err = p.Logs.Open(r.Context(), r.PathValue("id"), worker, r.FormValue("name"))
	}
	if err != nil {
		web.Fail(w, err)
		return
	}
	defer content.Close()
	logview.Attach(w, r.FormValue("name"))
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // or half a file would pass for a whole one
	}
}

func (p Pages) record(r *http.Request) (any, error) {
	secs, err := web.Number("seconds", r.FormValue("seconds"), maxRecordingSecs)
	if err != nil {
		return nil, err
	}
	id, until := r.PathValue("id"), time.Now().Add(time.Duration(secs)*time.Second)
	workers, err := p.Logs.Workers(r.Context(), id, "")
	for _, w := range workers {
		request := storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: w.Host, Port: []int64{int64(w.Port)}}, Action: storm.StopProfile, TimeStamp: until.UnixMilli()}
		if _, err := storm.SetWorkerProfiler.Call(r.Context(), p.Nimbus, storm.ProfilerArgs{ID: id, ProfileRequest: request}); err != nil {
			return nil, err
		}
	}
	return struct{}{}, err
}

// flame merges the newest recording of each worker.
func (p Pages) flame(r *http.Request) (any, error) {
	id := r.PathValue("id")
	workers, err := p.Logs.Workers(r.Context(), id, "")
	root, recordings, failures := &flame.Frame{Name: "all"}, map[string]*logview.File{}, []string{}
	for _, w := range workers {
		if newest, err := p.addNewest(r.Context(), root, id, w); err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", w.Address(), err))
		} else {
			recordings[w.Address()] = newest
		}
	}
	root.Prune()
	return map[string]any{"root": root, "recordings": recordings, "failures": failures}, err
}

func (p Pages) addNewest(ctx context.Context, root *flame.Frame, topologyID string, w meter.Worker) (*logview.File, error) {
	files, err := p.Logs.Files(ctx, topologyID, w)
	for _, f := range slices.Backward(files) {
		if strings.HasPrefix(f.Name, "recording-") && strings.HasSuffix(f.Name, ".pprof") {
			content, err := p.Logs.Open(ctx, topologyID, w, f.Name)
			if err != nil {
				return nil, err
			}
			defer content.Close()
			return &f, root.Add(content)
		}
	}
	return nil, err
}
