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
	tell(s, storm.SetLogConfig, func(t *leader.Term, a storm.LogConfigArgs) error { return t.SetLogConfig(a.Name, a.Config) })
	ask(s, storm.GetLogConfig, func(_ context.Context, t *leader.Term, a storm.NameArgs) (storm.LogConfig, error) {
		return t.LogConfig(a.Name)
	})
	tell(s, storm.Debug, (*leader.Term).Debug)
	tell(s, storm.UploadNewCredentials, func(t *leader.Term, a storm.CredentialsArgs) error { return t.AddCredentials(a.Name, a.Creds) })
	tell(s, storm.SetWorkerProfiler, func(t *leader.Term, a storm.ProfilerArgs) error { return t.RequestProfile(a.ID, a.ProfileRequest) })
	tell(s, gale.FinishProfile, func(t *leader.Term, a storm.ProfilerArgs) error {
		return t.FinishProfile(a.ID, gale.ProfileOutcome{Request: a.ProfileRequest})
	})
	tell(s, gale.ReportProfile, func(t *leader.Term, a gale.ReportProfileArgs) error { return t.FinishProfile(a.ID, a.Outcome) })
	ask(s, gale.GetProfiles, func(_ context.Context, t *leader.Term, a storm.IDArgs) (gale.Profiles, error) {
		return t.Profiles(a.ID)
	})
	ask(s, gale.FindLogs, func(ctx context.Context, t *leader.Term, a storm.NameArgs) ([]gale.TopologyLogs, error) {
		return t.FindLogs(ctx, a.Name)
	})
	ask(s, storm.GetComponentPendingProfileActions, func(_ context.Context, t *leader.Term, a storm.PendingProfilesArgs) ([]storm.ProfileRequest, error) {
		return t.PendingProfiles(a)
	})
}

func (s service) bindPages() {
	ask(s, storm.GetTopologyPageInfo, func(ctx context.Context, t *leader.Term, a storm.TopologyPageArgs) (storm.TopologyPageInfo, error) {
		return t.TopologyPage(ctx, a)
	})
	ask(s, storm.GetComponentPageInfo, func(ctx context.Context, t *leader.Term, a storm.ComponentPageArgs) (storm.ComponentPageInfo, error) {
		return t.ComponentPage(ctx, a)
	})
	ask(s, storm.GetSupervisorPageInfo, func(_ context.Context, t *leader.Term, a storm.SupervisorPageArgs) (storm.SupervisorPageInfo, error) {
		return t.SupervisorPage(a)
	})
	ask(s, storm.GetOwnerResourceSummaries, func(_ context.Context, t *leader.Term, a storm.OwnerArgs) ([]storm.OwnerResourceSummary, error) {
		return t.Owners(a.Owner), nil
	})
	ask(s, storm.GetTopologyHistory, func(ctx context.Context, t *leader.Term, a storm.UserArgs) (storm.TopologyHistoryInfo, error) {
		if caller := auth.CallerOf(ctx); s.Auth.Restricts() && !s.Auth.IsAdmin(ctx, caller) {
			a.User = cmp.Or(s.Auth.User(caller), caller.Principal)
		}
		return storm.TopologyHistoryInfo{TopoIDs: t.History(a.User, s.Auth.Groups(ctx, a.User))}, nil
	})
}
