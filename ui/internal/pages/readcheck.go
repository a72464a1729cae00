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

// A readCheck reports whether the person behind a request is among a topology's readers.
// Problems, alerts and events may quote its errors, so others get only their levels and kinds.
type readCheck func(auth.TopologyACL) bool

func (p Pages) readCheckFor(r *http.Request) readCheck {
	allowed := map[string]bool{}
	return func(readers auth.TopologyACL) bool {
		key := fmt.Sprintf("%#v", readers)
		if _, known := allowed[key]; !known {
			allowed[key] = p.MayRead(r.Context(), "", readers) == nil
		}
		return allowed[key]
	}
}

func (canRead readCheck) condition(t poller.Topology) gale.Condition {
	c := t.Condition
	if len(c.Problems) == 0 || canRead(t.Readers) {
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

func (canRead readCheck) alert(a alert.Alert, readers auth.TopologyACL) alert.Alert {
	if canRead(readers) {
		return a
	}
	return a.Redacted()
}

func (canRead readCheck) alerts(all []alert.Alert) []alert.Alert {
	shown := []alert.Alert{}
	for _, a := range all {
		shown = append(shown, canRead.alert(a, a.Readers))
	}
	return shown
}
