package pages

import (
	"context"
	"fmt"
	"hash/fnv"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui/internal/flame"
)

const (
	maxRecordingSecs = 600
	// recordingGracePeriod is how long after its end a recording still counts as under way.
	recordingGracePeriod = 20 * time.Second
)

func (p Pages) presentWorkers(r *http.Request) (topologyID string, _ []gale.LogSource, _ error) {
	t, err := p.Logs.Find(r.Context(), r.PathValue("id"))
	return t.ID, slices.DeleteFunc(t.Workers, func(w gale.LogSource) bool { return w.Former }), err
}

func (p Pages) startRecording(r *http.Request) (any, error) {
	secs, err := web.ParseNumber("seconds", r.FormValue("seconds"), maxRecordingSecs)
	if err != nil {
		return nil, err
	}
	id, workers, err := p.presentWorkers(r)
	if err == nil && len(workers) == 0 {
		err = web.Errorf(http.StatusConflict, "%s has no worker that could record", id)
	}
	until := time.Now().Add(time.Duration(secs) * time.Second)
	for _, w := range workers {
		request := storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: w.Host, Port: []int64{int64(w.Port)}}, Action: storm.StopProfile, TimeStamp: until.UnixMilli()}
		if _, err := storm.SetWorkerProfiler.Call(r.Context(), p.Nimbus, storm.ProfilerArgs{ID: id, ProfileRequest: request}); err != nil {
			return nil, err
		}
	}
	return struct{}{}, err
}

// A flameGraph merges the newest recording of each worker.
type flameGraph struct {
	// Recording says that a newer recording is under way.
	Recording  bool                    `json:"recording"`
	Recordings map[string]logview.File `json:"recordings"`
	Failures   []string                `json:"failures"`
	// Version is a hash of the list of recordings. Root is left out if the page says that it has this version.
	Version string       `json:"version"`
	Root    *flame.Frame `json:"root,omitempty"`
}

// foldedSuffix marks the samples of a JVM's flight recording, or those of a worker's Python children.
const foldedSuffix = ".folded"

func (p Pages) flame(r *http.Request) (any, error) {
	ctx := r.Context()
	id, workers, err := p.presentWorkers(r)
	if err != nil {
		return nil, err
	}
	g := flameGraph{Recording: p.isRecording(ctx, id), Recordings: map[string]logview.File{}, Failures: []string{}}
	check := func(w gale.LogSource, err error) {
		if err != nil {
			g.Failures = append(g.Failures, fmt.Sprintf("%s: %v", w.Address(), err))
		}
	}
	// parts has the files of each worker's newest recording.
	parts := map[string][]string{}
	for _, w := range workers {
		files, err := p.Logs.Files(ctx, id, w)
		check(w, err)
		for _, f := range files {
			if strings.HasPrefix(f.Name, "recording-") && (strings.HasSuffix(f.Name, ".pprof") || strings.HasSuffix(f.Name, foldedSuffix)) {
				if stemOf(f.Name) != stemOf(g.Recordings[w.Address()].Name) {
					parts[w.Address()] = nil
				}
				g.Recordings[w.Address()], parts[w.Address()] = f, append(parts[w.Address()], f.Name)
			}
		}
	}
	digest := fnv.New64a()
	fmt.Fprint(digest, g.Recordings, parts)
	g.Version = fmt.Sprint(digest.Sum64())
	if g.Version == r.FormValue("known") {
		return g, nil
	}
	g.Root = &flame.Frame{Name: "all"}
	for _, w := range workers {
		for _, name := range parts[w.Address()] {
			err := p.addRecording(ctx, g.Root, id, w, name)
			if err != nil {
				g.Version = "partial" // The page asks again.
			}
			check(w, err)
		}
	}
	g.Root.Prune()
	return g, nil
}

func stemOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func (p Pages) isRecording(ctx context.Context, topologyID string) bool {
	profiles, _ := gale.GetProfiles.Call(ctx, p.Nimbus, storm.IDArgs{ID: topologyID}) // The recordings are shown all the same.
	return slices.ContainsFunc(profiles.Pending, func(r storm.ProfileRequest) bool {
		return r.Action == storm.StopProfile && time.Since(time.UnixMilli(r.TimeStamp)) < recordingGracePeriod
	})
}

func (p Pages) addRecording(ctx context.Context, root *flame.Frame, topologyID string, w gale.LogSource, name string) error {
	content, err := p.Logs.Open(ctx, topologyID, w, name)
	if err != nil {
		return err
	}
	defer content.Close()
	if strings.HasSuffix(name, foldedSuffix) {
		return root.AddFolded(content)
	}
	return root.Add(content)
}
