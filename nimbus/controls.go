package nimbus

import (
	"cmp"
	"context"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindControls() {
	handleVoid(s, storm.SetLogConfig, func(t *leader.Term, a storm.LogConfigArgs) error { return t.SetLogConfig(a.Name, a.Config) })
	handle(s, storm.GetLogConfig, func(_ context.Context, t *leader.Term, a storm.NameArgs) (storm.LogConfig, error) {
		return t.LogConfig(a.Name)
	})
	handleVoid(s, storm.Debug, (*leader.Term).Debug)
	handleVoid(s, storm.UploadNewCredentials, func(t *leader.Term, a storm.CredentialsArgs) error { return t.AddCredentials(a.Name, a.Creds) })
	handleVoid(s, storm.SetWorkerProfiler, func(t *leader.Term, a storm.ProfilerArgs) error { return t.RequestProfile(a.ID, a.ProfileRequest) })
	handleVoid(s, gale.FinishProfile, func(t *leader.Term, a storm.ProfilerArgs) error {
		return t.FinishProfile(a.ID, gale.ProfileOutcome{Request: a.ProfileRequest})
	})
	handleVoid(s, gale.ReportProfile, func(t *leader.Term, a gale.ReportProfileArgs) error { return t.FinishProfile(a.ID, a.Outcome) })
	handle(s, gale.GetProfiles, func(_ context.Context, t *leader.Term, a storm.IDArgs) (gale.Profiles, error) {
		return t.Profiles(a.ID)
	})
	handle(s, gale.FindLogs, func(ctx context.Context, t *leader.Term, a storm.NameArgs) ([]gale.TopologyLogs, error) {
		return t.FindLogs(ctx, a.Name)
	})
	handle(s, storm.GetComponentPendingProfileActions, func(_ context.Context, t *leader.Term, a storm.PendingProfilesArgs) ([]storm.ProfileRequest, error) {
		return t.PendingProfiles(a)
	})
}

func (s service) bindPages() {
	handle(s, storm.GetTopologyPageInfo, func(ctx context.Context, t *leader.Term, a storm.TopologyPageArgs) (storm.TopologyPageInfo, error) {
		return t.TopologyPage(ctx, a)
	})
	handle(s, storm.GetComponentPageInfo, func(ctx context.Context, t *leader.Term, a storm.ComponentPageArgs) (storm.ComponentPageInfo, error) {
		return t.ComponentPage(ctx, a)
	})
	handle(s, storm.GetSupervisorPageInfo, func(_ context.Context, t *leader.Term, a storm.SupervisorPageArgs) (storm.SupervisorPageInfo, error) {
		return t.SupervisorPage(a)
	})
	handle(s, storm.GetOwnerResourceSummaries, func(_ context.Context, t *leader.Term, a storm.OwnerArgs) ([]storm.OwnerResourceSummary, error) {
		return t.Owners(a.Owner), nil
	})
	handle(s, storm.GetTopologyHistory, func(ctx context.Context, t *leader.Term, a storm.UserArgs) (storm.TopologyHistoryInfo, error) {
		if caller := auth.CallerOf(ctx); s.Auth.Restricts() && !s.Auth.IsAdmin(ctx, caller) {
			a.User = cmp.Or(s.Auth.User(caller), caller.Principal)
		}
		return storm.TopologyHistoryInfo{TopoIDs: t.History(a.User, s.Auth.Groups(ctx, a.User))}, nil
	})
}
