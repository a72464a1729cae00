package logview

import (
	"context"
	"io"
	"net/http"
	"path"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/server/web"
)

// Permit says whether the caller in a context may read the logs of a topology. Nil permits all.
type Permit func(context.Context, auth.TopologyACL) error

const maxReadersFile = 64 << 10

// readers returns who may read a worker's folder, TOPOLOGY-ID/PORT. Of any other, nobody is named.
func (d folder) readers(dir string) (t auth.TopologyACL) {
	d.permit = nil
	if strings.Count(dir, "/") != 1 {
		return t
	}
	f, _, err := d.open(path.Join(dir, artifacts.ReadersFile))
	if err != nil {
		return t
	}
	defer f.Close()
	_ = yaml.NewDecoder(io.LimitReader(f, maxReadersFile)).Decode(&t.Conf) // a damaged one names nobody
	t.Owner = conf.TopologySubmitterUser.Get(t.Conf)
	return t
}

// admit is on the way to every file and every listing.
func (d folder) admit(dir string) error {
	if d.permit == nil {
		return nil
	}
	return d.permit(d.request, d.readers(dir))
}

// serve gives a handler the folder as the one who asks may see it.
func (d folder) serve(handler func(folder, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seen := d
		seen.request = r.Context()
		handler(seen, w, r)
	}
}

func (d folder) serveJSON(handler func(folder, *http.Request) (any, error)) http.HandlerFunc {
	return d.serve(func(seen folder, w http.ResponseWriter, r *http.Request) {
		web.JSON(func(r *http.Request) (any, error) { return handler(seen, r) }).ServeHTTP(w, r)
	})
}
