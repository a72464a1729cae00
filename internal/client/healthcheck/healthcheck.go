// Package healthcheck says whether a cluster needs an operator, at the levels of a Nagios plug-in: OK, WARNING,
// CRITICAL or UNKNOWN. [Run] observes the cluster, and [Observation.Evaluate] turns that into a [Report].
package healthcheck

import (
	"context"
	"errors"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// nimbusTimeout is added to the time of observation, and keeps checks from piling up under cron while Nimbus hangs.
const nimbusTimeout = 15 * time.Second

// Run observes the cluster for at least the given period. If required names topologies, only those are observed, and
// they must be active. A Nimbus that cannot be reached is critical, while a refused permission tells nothing.
func Run(ctx context.Context, cfg conf.Config, period time.Duration, required []string) Report {
	ctx, cancel := context.WithTimeout(ctx, period+metrics.MaxConfirmWait+nimbusTimeout)
	defer cancel()
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	poller := metrics.Poller{Reader: metrics.Reader{Nimbus: nimbus}}
	summary, readings, err := poller.PollUntilConfirmed(ctx, period, required...)
	switch {
	case errors.As(err, new(*storm.AuthorizationException)):
		return ErrorReport(gale.Unknown, err)
	case err != nil:
		return ErrorReport(gale.Critical, err)
	}
	return Observation{Cluster: summary, Seeds: len(nimbusclient.Seeds(cfg)), Required: required, Readings: readings}.Evaluate()
}
