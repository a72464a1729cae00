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
	handleVoid(s, gale.RequestSavepoint, (*leader.Term).RequestSavepoint)
	handleVoid(s, gale.CancelSavepoint, (*leader.Term).CancelSavepoint)
	handle(s, gale.FinishSavepoint, func(_ context.Context, t *leader.Term, a gale.SavepointArgs) (gale.SavepointResult, error) {
		return t.FinishSavepoint(a)
	})
	handle(s, gale.GetStorage, func(ctx context.Context, t *leader.Term, a storm.NameArgs) (gale.Storage, error) {
		return t.Storage(auth.CallerOf(ctx), a.Name), nil
	})
	handle(s, gale.WriteFile, func(ctx context.Context, t *leader.Term, a gale.WriteFileArgs) (bool, error) {
		return t.WriteFile(ctx, a)
	})
	handle(s, gale.ReadFile, func(ctx context.Context, t *leader.Term, a gale.FileArgs) (gale.FileContent, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return gale.FileContent{}, err
		}
		return folders.Read(ctx, a)
	})
	handle(s, gale.ListFiles, func(ctx context.Context, t *leader.Term, a gale.FileArgs) ([]string, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return nil, err
		}
		return folders.List(a), nil
	})
	handle(s, gale.RemoveFile, func(ctx context.Context, t *leader.Term, a gale.FileArgs) (thrift.Void, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return thrift.Void{}, err
		}
		return thrift.Void{}, folders.Remove(a)
	})
}
