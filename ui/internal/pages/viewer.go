package pages

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/ui/internal/alert"
	"github.com/gale/gale/ui/internal/poller"
)

// A viewer reports whether the person behind a request is among a topology's readers.
// Problems, alerts and events may quote its errors, so others get only their levels and kinds.
type viewer func(auth.TopologyACL) bool

func (p Pages) viewerOf(r *http.Request) viewer {
	verdicts := map[string]bool{}
	return func(readers auth.TopologyACL) bool {
		key := fmt.Sprintf("%#v", readers)
		if _, known := verdicts[key]; !known {
			verdicts[key] = p.MayRead(r.Context(), "", readers) == nil
		}
		return verdicts[key]
	}
}

func (reads viewer) condition(t poller.Topology) gale.Condition {
	c := t.Condition
	if len(c.Problems) == 0 || reads(t.Readers) {
		return c
	}
	c.Problems = nil
	for _, p := range t.Condition.Problems {
		if bare := (gale.Problem{Level: p.Level, Kind: p.Kind}); !slices.Contains(c.Problems, bare) {
			c.Problems = append(c.Problems, bare)
		}
	}
	return c
}

func (reads viewer) alert(a alert.Alert, readers auth.TopologyACL) alert.Alert {
	if reads(readers) {
		return a
	}
	return a.Redacted()
}

func (reads viewer) alerts(all []alert.Alert) []alert.Alert {
	shown := []alert.Alert{}
	for _, a := range all {
		shown = append(shown, reads.alert(a, a.Readers))
	}
	return shown
}
