package connectors

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/checkpoint"
)

func TestABucketsLostAnswerFencesNobody(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	weed := fixture.SeaweedFS(t)
	fixture.Sandbox(t, func() {
		folder, endpoint, _ := strings.Cut(fixture.StartBucket(t, weed, "checkpoints"), "?endpoint=")
		target, err := url.Parse(endpoint)
		fixture.Check(t, err)
		var refused atomic.Int32
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(r *http.Response) error {
			if r.StatusCode == http.StatusPreconditionFailed {
				refused.Add(1)
			} else if r.Request.Method == http.MethodPut {
				return errors.New("the answer is lost")
			}
			return nil
		}
		lossy := httptest.NewServer(proxy)
		defer lossy.Close()
		log, err := checkpoint.Open(folder+"?endpoint="+lossy.URL, fixture.BucketKeys)
		fixture.Check(t, err)

		fixture.Check(t, log.Append(t.Context(), &checkpoint.Manifest{ID: 1}))
		want(t, "repeats that met their own object", refused.Load(), 1)
		want(t, "a rival's entry", log.Append(t.Context(), &checkpoint.Manifest{ID: 1, Savepoint: "a rival's"}), checkpoint.ErrFenced)
	})
}
