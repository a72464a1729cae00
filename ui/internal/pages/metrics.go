package pages

import (
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/ui/internal/historystore"
	"github.com/gale/gale/ui/internal/poller"
)

// freshness says how old the metrics in a reply are. The age is computed here, because a browser's clock may differ
// from this host's.
type freshness struct {
	// Time is in seconds since 1970.
	Time    int64   `json:"time"`
	AgeSecs float64 `json:"ageSecs"`
	// Old says why there are no newer metrics. It is empty if they are current.
	Old string `json:"old"`
}

func freshnessOf(s poller.State) freshness {
	f := freshness{Time: s.Time.Unix(), AgeSecs: time.Since(s.Time).Seconds()}
	if s.Err != nil {
		f.Old = s.Err.Error()
	}
	return f
}

// state returns the poller's state, even if that is stale. It fails only if no poll has ever succeeded.
func (p Pages) state() (poller.State, error) {
	s := p.Poller.State()
	if s.Time.IsZero() {
		return s, web.Errorf(http.StatusServiceUnavailable, "%v", s.Err)
	}
	return s, nil
}

type topologyRow struct {
	metrics.TopologyMetrics
	// Unknown says that the metrics are missing or stale, and must not be shown as 0.
	Unknown bool `json:"unknown"`
	// Spark has the emit rates of the topology's sparkline, with nil for a gap.
	Spark []*float64 `json:"spark,omitempty"`
}

func rowOf(t poller.Topology) topologyRow {
	row := topologyRow{TopologyMetrics: t.TopologyMetrics, Unknown: !t.HasRates()}
	row.Components = nil
	return row
}

// sparkPoints is the number of points in a sparkline.
const sparkPoints = 60

func (p Pages) cluster(r *http.Request) (any, error) {
	s, err := p.state()
	canRead, rows := p.readCheckFor(r), []topologyRow{}
	for _, t := range s.Topologies {
		row, points := rowOf(t), p.Poller.Charts.Recent(t.Series(""))
		row.Condition = canRead.condition(t)
		for _, point := range points[max(len(points)-sparkPoints, 0):] {
			var shown *float64
			if rate, known := point.Get(historystore.EmitRate); known {
				shown = &rate
			}
			row.Spark = append(row.Spark, shown)
		}
		rows = append(rows, row)
	}
	return map[string]any{"topologies": rows, "alerts": canRead.alerts(p.Poller.Alerts().Firing), "freshness": freshnessOf(s)}, err
}

type componentRow struct {
	metrics.Component
	Tasks     []taskRow `json:"tasks,omitempty"`
	TaskCount int       `json:"taskCount"`
	Skew      float64   `json:"skew"`
	Unknown   bool      `json:"unknown"`
}

type taskRow struct {
	metrics.Task
	Unknown bool `json:"unknown"`
}

// topology serves a topology's page, by id or by name. It lists tasks only for the component that the request names.
func (p Pages) topology(r *http.Request) (any, error) {
	s, err := p.state()
	if err != nil {
		return nil, err
	}
	id, component := r.PathValue("id"), r.FormValue("component")
	at := slices.IndexFunc(s.Topologies, func(t poller.Topology) bool { return t.ID == id || t.Name == id })
	if at < 0 && s.Err != nil {
		return nil, web.Errorf(http.StatusServiceUnavailable, "%v", s.Err)
	} else if at < 0 {
		return nil, web.Errorf(http.StatusNotFound, "no topology %.300q is running; the logs of one that was killed are on the Logs page", id)
	}
	t, canRead, rows := s.Topologies[at], p.readCheckFor(r), []componentRow{}
	if err := p.MayRead(r.Context(), t.ID, t.Readers); err != nil {
		return nil, err
	}
	for _, c := range t.Components {
		row := componentRow{Component: c, TaskCount: t.Coverage[c.ID].Tasks, Skew: c.Skew(), Unknown: !t.Coverage[c.ID].Some}
		if c.ID == component {
			for _, task := range c.Tasks {
				row.Tasks = append(row.Tasks, taskRow{task, !t.Counting[task.Worker]})
			}
		}
		rows = append(rows, row)
	}
	charts, err := p.charts(r, canRead, t.Series(component))
	return map[string]any{
		"topology": rowOf(t), "components": rows, "alerts": canRead.alerts(p.Poller.Alerts().Firing), "history": charts, "freshness": freshnessOf(s),
	}, err
}
