package nimbus

import (
	"context"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindStorage() {
	handleVoid(s, gale.RequestSavepoint, func(l *leader.Leader, a gale.SavepointArgs) error { return l.Savepoints.Request(a) })
	handleVoid(s, gale.CancelSavepoint, func(l *leader.Leader, a gale.SavepointArgs) error { return l.Savepoints.Cancel(a) })
	handle(s, gale.FinishSavepoint, func(_ context.Context, l *leader.Leader, a gale.SavepointArgs) (gale.SavepointResult, error) {
		return l.Savepoints.Finish(a)
	})
	handle(s, gale.GetStorage, func(ctx context.Context, l *leader.Leader, a storm.NameArgs) (gale.Storage, error) {
		return l.Storage.Describe(auth.CallerOf(ctx), a.Name), nil
	})
	handle(s, gale.WriteFile, func(ctx context.Context, l *leader.Leader, a gale.WriteFileArgs) (bool, error) {
		return l.Files.Write(ctx, a)
	})
	handle(s, gale.ReadFile, func(ctx context.Context, l *leader.Leader, a gale.FileArgs) (gale.FileContent, error) {
		files, err := l.Files.Open(ctx, a.Directory)
		if err != nil {
			return gale.FileContent{}, err
		}
		return files.Read(ctx, a)
	})
	handle(s, gale.ListFiles, func(ctx context.Context, l *leader.Leader, a gale.FileArgs) ([]string, error) {
		files, err := l.Files.Open(ctx, a.Directory)
		if err != nil {
			return nil, err
		}
		return files.List(a), nil
	})
	handle(s, gale.RemoveFile, func(ctx context.Context, l *leader.Leader, a gale.FileArgs) (thrift.Void, error) {
		files, err := l.Files.Open(ctx, a.Directory)
		if err != nil {
			return thrift.Void{}, err
		}
		return thrift.Void{}, files.Remove(a)
	})
}
