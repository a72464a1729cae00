package pages

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/ui/internal/alert"
	"github.com/gale/gale/ui/internal/historystore"
)

const (
	// A chart is divided into annotationSteps parts, each of which shows at most one annotation of a kind.
	annotationSteps = 100
	// maxListedAlerts bounds the list on the page of alerts. Older alerts can be found with its filter.
	maxListedAlerts = 500
)

// charts are a series' points and annotations between two times, which are in seconds since 1970.
type charts struct {
	From    int64                `json:"from"`
	To      int64                `json:"to"`
	Points  []historystore.Point `json:"points"`
	Marks   []annotation         `json:"marks"`
	Notices []string             `json:"notices"`
}

// An annotation marks an event, or the start of an alert, on a chart.
type annotation struct {
	Time int64  `json:"time"`
	Kind string `json:"kind"`
	Text string `json:"text"`
}

func (p Pages) charts(r *http.Request, canRead readCheck, series historystore.Series) (charts, error) {
	secs, secsErr := web.ParseNumber("secs", cmp.Or(r.FormValue("secs"), "600"), int64(historystore.Retention/time.Second))
	end, endErr := web.ParseNumber("end", cmp.Or(r.FormValue("end"), "0"), math.MaxUint32)
	if err := cmp.Or(secsErr, endErr); err != nil {
		return charts{}, err
	}
	now := time.Now()
	c := charts{To: min(cmp.Or(end, now.Unix()), now.Unix()), Marks: []annotation{}}
	c.From = c.To - secs
	c.Points = p.Poller.Charts.Points(series, time.Unix(c.From, 0), time.Unix(c.To, 0), now)
	taken := map[annotation]bool{}
	for _, e := range p.Poller.Journal.Entries() {
		at := e.Time.Unix()
		ofNimbus := e.Alert != nil && e.Alert.Kind == alert.NoNimbus
		if at < c.From || at > c.To || e.Topology != series.Topology && !ofNimbus || e.Alert != nil && e.Alert.State != alert.Firing {
			continue
		}
		m := annotationOf(e, canRead)
		if place := (annotation{Time: at / (secs/annotationSteps + 1), Kind: m.Kind}); !taken[place] {
			taken[place] = true
			c.Marks = append(c.Marks, m)
		}
	}
	slices.SortStableFunc(c.Marks, func(a, b annotation) int { return cmp.Compare(a.Time, b.Time) })
	c.Notices = p.Poller.Dir.Notices()
	return c, nil
}

// annotationOf leaves out the text unless the user could read the topology at the time of the entry. The name may
// then have belonged to another user's topology.
func annotationOf(e historystore.Entry, canRead readCheck) annotation {
	switch {
	case e.Alert != nil:
		return annotation{e.Time.Unix(), "alert", canRead.alert(*e.Alert, e.Readers).Text}
	case canRead(e.Readers):
		return annotation{e.Time.Unix(), string(e.Event.Kind), e.Event.Text}
	}
	return annotation{Time: e.Time.Unix(), Kind: string(e.Event.Kind)}
}

// alerts lists the changes of alerts, newest first. Its filter matches only the topology and the rule, because
// matching a text would reveal it to a user who may not see it.
func (p Pages) alerts(r *http.Request) (any, error) {
	canRead, wanted := p.readCheckFor(r), strings.ToLower(r.FormValue("filter"))
	changes, total := []alert.Alert{}, 0
	for _, e := range slices.Backward(p.Poller.Journal.Entries()) {
		if e.Alert == nil || !strings.Contains(strings.ToLower(e.Topology+" "+e.Alert.Rule), wanted) {
			continue
		}
		total++
		if total <= maxListedAlerts {
			changes = append(changes, canRead.alert(*e.Alert, e.Readers))
		}
	}
	now := p.Poller.Alerts()
	return map[string]any{
		"firing": canRead.alerts(now.Firing), "rules": append([]alert.RuleStatus{}, now.Rules...), "changes": changes, "total": total,
		"away": freshnessOf(p.Poller.State()).Old, "notices": p.Poller.Dir.Notices(),
	}, nil
}
