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

// freshness says how old a reply's figures are. The age comes from this host's clock, which a browser's may not match.
type freshness struct {
	// Time is in seconds since 1970.
	Time    int64   `json:"time"`
	AgeSecs float64 `json:"ageSecs"`
	// Old is the reason why there are no newer ones, or empty.
	Old string `json:"old"`
}

func freshnessOf(s poller.State) freshness {
	f := freshness{Time: s.Time.Unix(), AgeSecs: time.Since(s.Time).Seconds()}
	if s.Err != nil {
		f.Old = s.Err.Error()
	}
	return f
}

// state fails only if no figures are known, not even old ones.
func (p Pages) state() (poller.State, error) {
	s := p.Poller.State()
	if s.Time.IsZero() {
		return s, web.Errorf(http.StatusServiceUnavailable, "%v", s.Err)
	}
	return s, nil
}

type topologyRow struct {
	metrics.TopologyMetrics
	// Unknown says that the figures are missing or old, and must not be shown as 0.
	Unknown bool `json:"unknown"`
	// Spark is the line beside a topology. It has nil for a gap.
	Spark []*float64 `json:"spark,omitempty"`
}

func rowOf(t poller.Topology) topologyRow {
	row := topologyRow{TopologyMetrics: t.TopologyMetrics, Unknown: !t.HasRates()}
	row.Components = nil
	return row
}

// sparkPoints is the length of the line beside each topology.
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

// topology takes a name for an id too. It lists tasks only for the component that is asked for.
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
