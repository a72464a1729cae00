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
	handleVoid(s, gale.BeginUpdate, func(l *leader.Leader, a gale.UpdateArgs) (err error) {
		var files blobs.Package
		if a.Location != "" {
			files.Jar, err = s.inbox.Take(a.Location, time.Now())
			if err != nil {
				return err
			}
		}
		return l.Updates.Begin(a, files)
	})
	handleVoid(s, gale.ResumeUpdate, func(l *leader.Leader, a gale.ResumeArgs) error { return l.Updates.Resume(a) })
	handleVoid(s, gale.RollBack, func(l *leader.Leader, a storm.NameArgs) error { return l.Updates.RollBack(a.Name) })
	handle(s, gale.GetUpdate, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (gale.UpdateStatus, error) {
		return l.Updates.Status(a.Name)
	})
}
