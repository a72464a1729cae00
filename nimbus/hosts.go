package nimbus

import (
	"context"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindHosts() {
	handle(s, gale.Drain, func(_ context.Context, l *leader.Leader, a gale.DrainArgs) (gale.Host, error) {
		return l.Hosts.Drain(a)
	})
	handle(s, gale.GetHosts, func(_ context.Context, l *leader.Leader, _ thrift.Void) ([]gale.Host, error) {
		return l.Hosts.All(), nil
	})
}
