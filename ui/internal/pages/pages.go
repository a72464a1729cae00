// Package pages serves the web UI: its static files, and under /ui/ the JSON that its scripts read. That JSON is no
// stable API. [Pages.Route] lists the routes.
package pages

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui/internal/poller"
)

//go:embed static
var static embed.FS

// Pages holds what the routes read from.
type Pages struct {
	Conf   conf.Config
	Nimbus thrift.Caller
	Poller *poller.Poller
	Logs   *logview.Client
	// MayRead says whether a request may see what Monitor knows of a topology with these readers. It does not call Nimbus.
	MayRead func(ctx context.Context, topologyID string, readers auth.TopologyACL) error
}

// Route adds the pages to mux.
func (p Pages) Route(mux web.Mux) {
	files, _ := fs.Sub(static, "static") // the path is valid
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /static/", http.FileServerFS(static))
	// Bookmarks of Storm's pages lead to gale's.
	mux.HandleFunc("GET /index.html", redirect(func(url.Values) string { return "" }))
	mux.HandleFunc("GET /topology.html", redirect(func(q url.Values) string { return "topology/" + url.PathEscape(q.Get("id")) }))
	mux.HandleFunc("GET /component.html", redirect(func(q url.Values) string {
		return "topology/" + url.PathEscape(q.Get("topology_id")) + "/component/" + url.PathEscape(q.Get("id"))
	}))

	const topology = " /ui/topology/{id}"
	mux.Handle("GET /ui/cluster", web.JSON(p.cluster))
	mux.Handle("GET /ui/alerts", web.JSON(p.alerts))
	mux.Handle("GET /ui/hosts", web.JSON(p.hosts))
	mux.Handle("GET /ui/doctor", web.JSON(p.diagnoseCluster))
	mux.Handle("GET"+topology+"/doctor", web.JSON(p.diagnoseTopology))
	mux.Handle("GET"+topology, web.JSON(p.topology))
	mux.Handle("GET"+topology+"/errors", web.JSON(p.errors))
	mux.Handle("POST"+topology+"/lines", web.SameOriginOnly(p.lines))
	mux.Handle("GET"+topology+"/files", web.JSON(p.files))
	mux.HandleFunc("GET"+topology+"/file", p.file)
	mux.Handle("POST"+topology+"/record", web.SameOriginOnly(p.startRecording))
	mux.Handle("GET"+topology+"/flame", web.JSON(p.flame))
	p.routeLogs(mux)
}

// redirect sends the browser to a page of the web UI. The location is relative, so that it works behind a proxy that
// serves the UI below a path.
func redirect(route func(url.Values) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "./#/"+route(r.URL.Query()))
		w.WriteHeader(http.StatusFound)
	}
}

func (p Pages) hosts(r *http.Request) (any, error) {
	hosts, err := gale.GetHosts.Call(r.Context(), p.Nimbus, thrift.Void{})
	if nimbusclient.IsUnknown(err) {
		err = nil
	}
	return append([]gale.Host{}, hosts...), err
}

func (p Pages) errors(r *http.Request) (any, error) {
	info, err := storm.GetTopologyInfo.Call(r.Context(), p.Nimbus, storm.IDArgs{ID: r.PathValue("id")})
	rows := []map[string]any{}
	for component, errs := range info.Errors {
		for _, e := range errs {
			rows = append(rows, map[string]any{"component": component, "time": e.ErrorTimeSecs, "host": e.Host, "port": e.Port, "text": e.Error})
		}
	}
	return rows, err
}
