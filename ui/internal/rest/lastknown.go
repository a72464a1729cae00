package rest

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
)

// RouteLastKnown adds copies of the summary routes under /ui/summary, for pages that must load while Nimbus is down.
// lastPoll answers in place of Nimbus.
func RouteLastKnown(mux web.Mux, lastPoll thrift.Caller, cfg conf.Config) {
	a := api{nimbus: lastPoll, cfg: cfg}
	mux.Handle("GET /ui/summary/cluster", web.JSON(a.clusterSummary))
	mux.Handle("GET /ui/summary/nimbus", web.JSON(a.nimbusSummary))
	mux.Handle("GET /ui/summary/supervisor", web.JSON(a.supervisorSummary))
}
