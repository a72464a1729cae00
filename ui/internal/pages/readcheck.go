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

// A readCheck reports whether the user of a request may read a topology with the given ACL. Problems, alerts and
// events can quote a topology's errors, so other users get only their levels and kinds.
type readCheck func(auth.TopologyACL) bool

// readCheckFor returns the check for one request. It caches its answers, since many entries share an ACL.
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
