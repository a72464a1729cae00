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
	handleVoid(s, storm.SetLogConfig, func(l *leader.Leader, a storm.LogConfigArgs) error { return l.Controls.SetLogConfig(a.Name, a.Config) })
	handle(s, storm.GetLogConfig, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (storm.LogConfig, error) {
		return l.Controls.LogConfig(a.Name)
	})
	handleVoid(s, storm.Debug, func(l *leader.Leader, a storm.DebugArgs) error { return l.Controls.Debug(a) })
	handleVoid(s, storm.UploadNewCredentials, func(l *leader.Leader, a storm.CredentialsArgs) error { return l.Credentials.Add(a.Name, a.Creds) })
	handleVoid(s, storm.SetWorkerProfiler, func(l *leader.Leader, a storm.ProfilerArgs) error { return l.Profiles.Request(a.ID, a.ProfileRequest) })
	handleVoid(s, gale.FinishProfile, func(l *leader.Leader, a storm.ProfilerArgs) error {
		return l.Profiles.Finish(a.ID, gale.ProfileOutcome{Request: a.ProfileRequest})
	})
	handleVoid(s, gale.ReportProfile, func(l *leader.Leader, a gale.ReportProfileArgs) error { return l.Profiles.Finish(a.ID, a.Outcome) })
	handle(s, gale.GetProfiles, func(_ context.Context, l *leader.Leader, a storm.IDArgs) (gale.Profiles, error) {
		return l.Profiles.Status(a.ID)
	})
	handle(s, gale.FindLogs, func(ctx context.Context, l *leader.Leader, a storm.NameArgs) ([]gale.TopologyLogs, error) {
		return l.History.FindLogs(ctx, a.Name)
	})
	handle(s, storm.GetComponentPendingProfileActions, func(_ context.Context, l *leader.Leader, a storm.PendingProfilesArgs) ([]storm.ProfileRequest, error) {
		return l.Profiles.Pending(a)
	})
}

func (s service) bindPages() {
	handle(s, storm.GetTopologyPageInfo, func(ctx context.Context, l *leader.Leader, a storm.TopologyPageArgs) (storm.TopologyPageInfo, error) {
		return l.Summaries.TopologyPage(ctx, a)
	})
	handle(s, storm.GetComponentPageInfo, func(ctx context.Context, l *leader.Leader, a storm.ComponentPageArgs) (storm.ComponentPageInfo, error) {
		return l.Summaries.ComponentPage(ctx, a)
	})
	handle(s, storm.GetSupervisorPageInfo, func(_ context.Context, l *leader.Leader, a storm.SupervisorPageArgs) (storm.SupervisorPageInfo, error) {
		return l.Summaries.SupervisorPage(a)
	})
	handle(s, storm.GetOwnerResourceSummaries, func(_ context.Context, l *leader.Leader, a storm.OwnerArgs) ([]storm.OwnerResourceSummary, error) {
		return l.Summaries.Owners(a.Owner), nil
	})
	handle(s, storm.GetTopologyHistory, func(ctx context.Context, l *leader.Leader, a storm.UserArgs) (storm.TopologyHistoryInfo, error) {
		if caller := auth.CallerOf(ctx); s.Auth.Restricts() && !s.Auth.IsAdmin(ctx, caller) {
			a.User = cmp.Or(s.Auth.User(caller), caller.Principal)
		}
		return storm.TopologyHistoryInfo{TopoIDs: l.History.VisibleTo(a.User, s.Auth.Groups(ctx, a.User))}, nil
	})
}
