package nimbus

import (
	"context"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindHosts() {
	handle(s, gale.Drain, func(_ context.Context, t *leader.Term, a gale.DrainArgs) (gale.Host, error) {
		return t.Drain(a)
	})
	handle(s, gale.GetHosts, func(_ context.Context, t *leader.Term, _ thrift.Void) ([]gale.Host, error) {
		return t.Hosts(), nil
	})
}
