package nimbus

import (
	"context"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindUpdates() {
	handleVoid(s, gale.BeginUpdate, func(t *leader.Term, a gale.UpdateArgs) (err error) {
		var files blobs.Package
		if a.Location != "" {
			files.Jar, err = s.inbox.Take(a.Location, time.Now())
			if err != nil {
				return err
			}
		}
		return t.Update(a, files)
	})
	handleVoid(s, gale.ResumeUpdate, (*leader.Term).ResumeUpdate)
	handleVoid(s, gale.RollBack, func(t *leader.Term, a storm.NameArgs) error { return t.RollBack(a.Name) })
	handle(s, gale.GetUpdate, func(_ context.Context, t *leader.Term, a storm.NameArgs) (gale.UpdateStatus, error) {
		return t.UpdateStatus(a.Name)
	})
}
