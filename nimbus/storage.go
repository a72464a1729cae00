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
	tell(s, gale.RequestSavepoint, (*leader.Term).RequestSavepoint)
	tell(s, gale.CancelSavepoint, (*leader.Term).CancelSavepoint)
	ask(s, gale.FinishSavepoint, func(_ context.Context, t *leader.Term, a gale.SavepointArgs) (gale.SavepointResult, error) {
		return t.FinishSavepoint(a)
	})
	ask(s, gale.GetStorage, func(ctx context.Context, t *leader.Term, a storm.NameArgs) (gale.Storage, error) {
		return t.Storage(auth.CallerOf(ctx), a.Name), nil
	})
	ask(s, gale.WriteFile, func(ctx context.Context, t *leader.Term, a gale.WriteFileArgs) (bool, error) {
		return t.WriteFile(ctx, a)
	})
	ask(s, gale.ReadFile, func(ctx context.Context, t *leader.Term, a gale.FileArgs) (gale.FileContent, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return gale.FileContent{}, err
		}
		return folders.Read(ctx, a)
	})
	ask(s, gale.ListFiles, func(ctx context.Context, t *leader.Term, a gale.FileArgs) ([]string, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return nil, err
		}
		return folders.List(a), nil
	})
	ask(s, gale.RemoveFile, func(ctx context.Context, t *leader.Term, a gale.FileArgs) (thrift.Void, error) {
		folders, err := t.Folders(ctx, a.Folder)
		if err != nil {
			return thrift.Void{}, err
		}
		return thrift.Void{}, folders.Remove(a)
	})
}
