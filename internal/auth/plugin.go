package auth

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// pluginClass stands for any authorizer class of the user's own.
const pluginClass = "plug-in"

// A Plugin runs the user's own IAuthorizer classes.
type Plugin interface {
	// Permit asks the class of this kind. An error means that it gave no answer.
	Permit(ctx context.Context, kind conf.PluginKind, q Question) (bool, error)
	// BeforeStorm2 reports whether the classes are written for Storm 1, which has fewer operations.
	BeforeStorm2() bool
}

// A Question is what Storm passes to an IAuthorizer.
type Question struct {
	Caller    Caller
	Operation string
	// Conf is the configuration of the topology if Live is set. Otherwise it has at most the topology's name.
	Conf conf.Config
	Live bool
}

// WithPlugin returns the authorizer with the user's own classes. Without them, it refuses whatever they would decide.
func (a Authorizer) WithPlugin(p Plugin) Authorizer {
	a.plugin = p
	return a
}

// NeedsLogins reports whether the authorizer refuses every anonymous caller. A class of the user's own may go by the
// address or the operation, so in a cluster without logins it is asked about them.
func (a Authorizer) NeedsLogins() bool { return a.Restricts() && !a.anonymous }

// CheckDaemonUsers fails if the daemons could not call Nimbus, because no list names them.
func (a Authorizer) CheckDaemonUsers() error {
	if a.class != pluginClass || a.anonymous || len(conf.SupervisorUsers.Get(a.cfg))+len(conf.NimbusAdmins.Get(a.cfg))+len(conf.NimbusAdminsGroups.Get(a.cfg)) > 0 {
		return nil
	}
	return fmt.Errorf("%s is a class of your own, which is not asked about the daemons' calls: list the user that supervisors log in as in %s",
		conf.NimbusAuthorizer.Name, conf.SupervisorUsers.Name)
}

// permitByPlugin decides on a call under an authorizer class of the user's own.
//
// The calls that keep topologies running never reach the class, for two reasons. They must go on while its JVM is
// down. And their replies hold credentials, which a class that permits the operations unknown to it would give away.
func (a Authorizer) permitByPlugin(ctx context.Context, p identity, r Request, find TopologyFinder) error {
	readsBlob := r.Permission == ViewCluster && (strings.Contains(r.Method, "Blob") || strings.Contains(r.Method, "ownload"))
	onlyDaemons := r.Permission <= Supervise
	switch {
	case a.anonymous && (onlyDaemons || readsBlob || r.Permission == Connect || r.Permission == RunTopology):
		return nil
	case r.Permission <= Connect && a.isAdmin(p):
		return nil
	case onlyDaemons:
		if permitted, listed := a.permitInCluster(p, r.Permission); !permitted {
			return notAuthorized(p.Caller, "call %s; see %s", r.Method, listed)
		}
		return nil
	case r.Permission <= Connect && a.readsEveryBlob(p):
		return nil
	}
	return a.ask(ctx, conf.AuthorizerPlugin, p.Caller, r, find)
}

// ask returns nil only if the class of this kind permits each of Storm's operations that the request stands for.
func (a Authorizer) ask(ctx context.Context, kind conf.PluginKind, c Caller, r Request, find TopologyFinder) error {
	key := conf.JavaPlugins(a.cfg, kind)[0].Key
	if a.plugin == nil {
		return notAuthorized(c, "call %s here, where the class in %s does not run", r.Method, key)
	}
	q := Question{Caller: c, Conf: conf.Config{}}
	name := r.NewName
	if r.Permission >= ViewTopology {
		t, err := find(ctx, r.Ref)
		if err != nil {
			return err
		}
		// Of a killed topology, only the id and the owner are known.
		known := conf.Config{conf.TopologySubmitterUser.Name: t.Owner, conf.TopologyUsers.Name: []string{t.Owner}}
		q.Conf, q.Live = conf.Merge(known, t.Conf), true
		name = cmp.Or(conf.TopologyName.Get(t.Conf), r.Ref.Name, idSuffix.ReplaceAllString(r.Ref.ID, ""))
	}
	if name != "" {
		q.Conf[conf.TopologyName.Name] = name
	}
	for _, q.Operation = range operationsOf(r, a.plugin.BeforeStorm2()) {
		what := q.Operation
		if name != "" {
			what = fmt.Sprintf("%s on %.200q", q.Operation, name)
		}
		if permitted, err := a.plugin.Permit(ctx, kind, q); err != nil {
			return &storm.AuthorizationException{Msg: fmt.Sprintf("%s is refused, since the class in %s gave no answer: %v", what, key, err)}
		} else if !permitted {
			return notAuthorized(c, "call %s; see %s", what, key)
		}
	}
	return nil
}

var idSuffix = regexp.MustCompile(`-\d+-\d+$`)

// The methods that Storm authorizes under their own names, in all releases and only since Storm 2.
var (
	stormOperations = strings.Fields(`submitTopology killTopology rebalance activate deactivate uploadNewCredentials setLogConfig getLogConfig debug
		setWorkerProfiler getNimbusConf getClusterInfo getSupervisorPageInfo getTopologyConf getTopology getUserTopology getTopologyInfo
		getTopologyPageInfo getComponentPageInfo getComponentPendingProfileActions`)
	storm2Operations = strings.Fields(`getLeader isTopologyNameAllowed getTopologySummaries getTopologySummary getTopologySummaryByName
		getOwnerResourceSummaries sendSupervisorWorkerHeartbeat`)
	// These methods of gale and JStorm replace a topology's code, which in Storm takes a kill and a submit.
	replacingMethods = strings.Fields(`beginUpdate resumeUpdate rollBack restart updateTopology grayUpgrade completeUpgrade rollbackTopology`)
)

// operationsOf returns the operations of Storm that a request stands for. A class knows only Storm's names, and might
// permit any other, so each other method counts as the closest one of Storm's.
func operationsOf(r Request, beforeStorm2 bool) []string {
	switch method := strings.TrimSuffix(r.Method, "WithOpts"); {
	case slices.Contains(stormOperations, method), slices.Contains(storm2Operations, method) && !beforeStorm2:
		return []string{method}
	case slices.Contains(replacingMethods, method):
		return []string{"killTopology", "submitTopology"}
	case r.Permission == Submit:
		return []string{"fileUpload"}
	case r.Permission == ViewTopology:
		return []string{"getTopologyInfo"}
	case r.Permission > ViewTopology:
		// A savepoint can end a topology, and its files hold the topology's state.
		return []string{"killTopology"}
	}
	return []string{"getClusterInfo"}
}
