package pages

import (
	"io"
	"net/http"

	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/observe/workerdebug"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const maxFiles = 4

func (p Pages) routeLogs(mux web.Mux) {
	const topology = " /ui/topology/{id}"
	mux.Handle("GET /ui/logs", web.JSON(p.topologiesWithLogs))
	mux.Handle("GET"+topology+"/sampling", web.JSON(p.sampling))
}

// topologiesWithLogs lists the topologies, running or killed, whose logs the user may read.
func (p Pages) topologiesWithLogs(r *http.Request) (any, error) {
	if name := r.FormValue("topology"); name != "" {
		return p.Logs.Find(r.Context(), name)
	}
	all, err := p.Logs.Topologies(r.Context(), "")
	return append([]gale.TopologyLogs{}, all...), err
}

func (p Pages) sampling(r *http.Request) (any, error) {
	info, err := storm.GetTopologyInfoWithOpts.Call(r.Context(), p.Nimbus, storm.InfoArgs{ID: r.PathValue("id"), Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
	return workerdebug.Sampling(info), err
}

func (p Pages) lines(r *http.Request) (any, error) {
	var q logview.Query
	if err := web.ReadJSON(r, &q); err != nil {
		return nil, err
	} else if len(q.Files) > maxFiles {
		return nil, web.Errorf(http.StatusBadRequest, "ask for up to %d files at a time", maxFiles)
	}
	return p.Logs.Read(r.Context(), r.PathValue("id"), q)
}

func (p Pages) worker(r *http.Request) (topologyID string, _ gale.LogSource, _ error) {
	t, err := p.Logs.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return "", gale.LogSource{}, err
	}
	w, err := logview.Worker(t, r.FormValue("worker"))
	return t.ID, w, err
}

func (p Pages) files(r *http.Request) (any, error) {
	id, w, err := p.worker(r)
	if err != nil {
		return nil, err
	}
	return p.Logs.Files(r.Context(), id, w)
}

// file proxies the download of a worker's file, so that the browser needs to reach no other host.
func (p Pages) file(w http.ResponseWriter, r *http.Request) {
	id, worker, err := p.worker(r)
	var content io.ReadCloser
	if err == nil {
		content, err = p.Logs.Open(r.Context(), id, worker, r.FormValue("name"))
	}
	if err != nil {
		web.WriteError(w, err)
		return
	}
	defer content.Close()
	logview.SetAttachmentHeaders(w, r.FormValue("name"))
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // Otherwise a partial file would look complete.
	}
}
