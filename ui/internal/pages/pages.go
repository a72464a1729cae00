// Package pages serves the web UI: its files, and under /ui/ the JSON that only they read.
package pages

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"net/url"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/logview"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/internal/web"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
	"github.com/gale/gale/ui/internal/monitor"
)

//go:embed static
var static embed.FS

// Pages holds what the routes read from.
type Pages struct {
	Conf    conf.Config
	Nimbus  thrift.Caller
	Monitor *monitor.Monitor
	Logs    *logview.Client
	// MayRead says whether a request may see what Monitor knows of one topology.
	MayRead func(ctx context.Context, topologyID string) error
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
	mux.Handle("GET /ui/hosts", web.JSON(p.hosts))
	mux.Handle("GET /ui/doctor", web.JSON(p.examineCluster))
	mux.Handle("GET"+topology+"/doctor", web.JSON(p.examineTopology))
	mux.Handle("GET"+topology, web.JSON(p.topology))
	mux.Handle("GET"+topology+"/errors", web.JSON(p.errors))
	mux.Handle("POST"+topology+"/lines", web.Action(p.lines))
	mux.Handle("GET"+topology+"/files", web.JSON(p.files))
	mux.HandleFunc("GET"+topology+"/file", p.file)
	mux.Handle("POST"+topology+"/record", web.Action(p.record))
	mux.Handle("GET"+topology+"/flame", web.JSON(p.flame))
	p.routeLogs(mux)
}

// redirect keeps the location relative, for a proxy that serves the UI below a path.
func redirect(route func(url.Values) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "./#/"+route(r.URL.Query()))
		w.WriteHeader(http.StatusFound)
	}
}

func (p Pages) state() (monitor.State, error) {
	s := p.Monitor.State()
	if s.Err != nil {
		return s, web.Errorf(http.StatusServiceUnavailable, "%v", s.Err)
	}
	return s, nil
}

// sparkPoints is the length of the line beside each topology.
const sparkPoints = 60

func (p Pages) cluster(*http.Request) (any, error) {
	type row struct {
		meter.Reading
		Spark []float32 `json:"spark"`
	}
	s, err := p.state()
	rows := []row{}
	for _, r := range s.Readings {
		r.Components = nil
		points, spark := p.Monitor.History(r.ID, "", false), []float32{}
		for _, point := range points[max(len(points)-sparkPoints, 0):] {
			spark = append(spark, point.EmitRate)
		}
		rows = append(rows, row{r, spark})
	}
	return map[string]any{"topologies": rows, "alerts": s.Alerts}, err
}

func (p Pages) hosts(r *http.Request) (any, error) {
	hosts, err := gale.GetHosts.Call(r.Context(), p.Nimbus, thrift.Void{})
	if meter.IsUnknownMethod(err) {
		err = nil
	}
	return append([]gale.Host{}, hosts...), err
}

// topology takes a name for an id too. It lists tasks only for the component that is asked for.
func (p Pages) topology(r *http.Request) (any, error) {
	s, err := p.state()
	if err != nil {
		return nil, err
	}
	id, component := r.PathValue("id"), r.FormValue("component")
	at := slices.IndexFunc(s.Readings, func(r meter.Reading) bool { return r.ID == id || r.Name == id })
	if at < 0 {
		return nil, web.Errorf(http.StatusNotFound, "no topology %.300q is running", id)
	}
	if err := p.MayRead(r.Context(), s.Readings[at].ID); err != nil {
		return nil, err
	}
	type row struct {
		meter.Component
		TaskCount int     `json:"taskCount"`
		Skew      float64 `json:"skew"`
	}
	reading, rows := s.Readings[at], []row{}
	for _, c := range reading.Components {
		shown := row{c, len(c.Tasks), c.Skew()}
		if c.ID != component {
			shown.Tasks = nil
		}
		rows = append(rows, shown)
	}
	reading.Components = nil
	return map[string]any{
		"topology": reading, "components": rows, "alerts": s.Alerts,
		"history": p.Monitor.History(reading.ID, component, r.FormValue("long") == "true"),
	}, nil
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
