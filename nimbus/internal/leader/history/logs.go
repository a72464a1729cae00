package history

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// lastLinesWait is how long a worker may go on logging after its slot was taken from it.
const lastLinesWait = time.Minute

// idSuffix matches what an id adds to a topology's name.
var idSuffix = regexp.MustCompile(`-\d+-\d+$`)

// FindLogs answers [gale.FindLogs]. name is a topology's name or id, or empty to list all that the caller may see.
func (h *History) FindLogs(ctx context.Context, name string) (found []gale.TopologyLogs, refusal error) {
	matches := func(ownID, ownName string) bool { return name == "" || name == ownID || name == ownName }
	add := func(logs gale.TopologyLogs, access auth.TopologyACL, slots []gale.Slot, former cluster.SlotHistory) {
		if err := h.permitFinding(ctx, logs.ID, access); err != nil {
			refusal = err
			return
		}
		readers := readersOf(access)
		logs.Users, logs.Groups, logs.Complete = readers.Users, readers.Groups, former.Complete
		if name != "" {
			logs.Workers = logSources(slots, former)
		}
		found = append(found, logs)
	}
	live := h.Topologies.All()
	for _, top := range slices.Backward(live) {
		if matches(top.ID, top.Base.Name) {
			former := top.Assignment.FormerAfter(top.Assignment.Slots, 0)
			add(gale.TopologyLogs{ID: top.ID, Name: top.Base.Name}, h.Access.Of(top), top.Assignment.Slots, former)
		}
	}
	for _, past := range slices.Backward(h.killed()) {
		own := idSuffix.ReplaceAllString(past.ID, "")
		if matches(past.ID, own) && !slices.ContainsFunc(live, func(top *topologies.Topology) bool { return top.ID == past.ID }) {
			add(gale.TopologyLogs{ID: past.ID, Name: own, EndedSecs: past.EndedSecs}, auth.LogReadersACL(past.Readers.Users, past.Readers.Groups), nil, past.Former)
		}
	}
	if len(found) > 0 || name == "" {
		return found, nil
	}
	return nil, refusal
}

// permitFinding admits those who may read the logs, and also those who may see the topology's workers anyway.
// A host's own logs.users, which Nimbus does not know, may let the latter read the logs there.
func (h *History) permitFinding(ctx context.Context, id string, access auth.TopologyACL) error {
	request := auth.Request{Method: storm.GetTopologyInfo.Name, Permission: auth.ViewTopology, Ref: auth.TopologyRef{ID: id}}
	if h.Auth.Permit(ctx, request, func(context.Context, auth.TopologyRef) (auth.TopologyACL, error) { return access, nil }) == nil {
		return nil
	}
	return h.Auth.PermitLogs(ctx, access)
}

// readersOf returns who may read a topology's logs under its present configuration, which an update may have changed.
func readersOf(access auth.TopologyACL) cluster.Readers {
	return cluster.Readers{
		Users:  slices.Concat(conf.LogsUsers.Get(access.Conf), conf.TopologyUsers.Get(access.Conf), []string{access.Owner}),
		Groups: slices.Concat(conf.LogsGroups.Get(access.Conf), conf.TopologyGroups.Get(access.Conf)),
	}
}

func logSources(slots []gale.Slot, former cluster.SlotHistory) (sources []gale.LogSource) {
	for _, s := range slots {
		sources = append(sources, gale.LogSource{Host: s.Host, Port: s.Port})
	}
	for _, s := range slices.Backward(former.Slots) {
		sources = append(sources, gale.LogSource{Host: s.Host, Port: s.Port, Former: true, Recent: time.Since(time.Unix(s.LeftSecs, 0)) < lastLinesWait})
	}
	return sources
}
