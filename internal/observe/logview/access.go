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

// Permit returns an error unless the caller in a context may read the logs of a topology. A nil Permit allows everyone.
type Permit func(context.Context, auth.TopologyACL) error

const maxReadersFile = 64 << 10

// readACL returns who may read a worker's directory, TOPOLOGY-ID/PORT. For any other directory, the ACL is empty.
func (d logDir) readACL(dir string) (t auth.TopologyACL) {
	d.permit = nil
	if strings.Count(dir, "/") != 1 {
		return t
	}
	f, _, err := d.open(path.Join(dir, artifacts.ReadersFile))
	if err != nil {
		return t
	}
	defer f.Close()
	_ = yaml.NewDecoder(io.LimitReader(f, maxReadersFile)).Decode(&t.Conf) // A damaged file gives an empty ACL.
	t.Owner = conf.TopologySubmitterUser.Get(t.Conf)
	return t
}

// authorize checks that the caller may read a directory. Every open and every listing goes through it.
func (d logDir) authorize(dir string) error {
	if d.permit == nil {
		return nil
	}
	return d.permit(d.request, d.readACL(dir))
}

// serve calls handler with a copy of d that is bound to the request's caller.
func (d logDir) serve(handler func(logDir, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scoped := d
		scoped.request = r.Context()
		handler(scoped, w, r)
	}
}

func (d logDir) serveJSON(handler func(logDir, *http.Request) (any, error)) http.HandlerFunc {
	return d.serve(func(scoped logDir, w http.ResponseWriter, r *http.Request) {
		web.JSON(func(r *http.Request) (any, error) { return handler(scoped, r) }).ServeHTTP(w, r)
	})
}
