package topologies

import (
	"context"

	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// CollectCredentials runs the classes in a topology's topology.auto-credentials on this host, as Storm's
// upload-credentials does. That is how a user gives a topology a new Kerberos ticket. client is the caller's own
// configuration, and options are the keys on its command line, which override the topology's.
func CollectCredentials(ctx context.Context, nimbus thrift.Caller, name string, client, options conf.Config) (map[string]string, error) {
	summary, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
	if err != nil {
		return nil, err
	}
	stored, err := Conf(ctx, nimbus, summary.ID)
	if err != nil {
		return nil, err
	}
	// The topology must not choose which Java or which login this host uses.
	cfg := conf.Merge(client, stored, options)
	for _, key := range []string{conf.LoginConfig.Name, conf.RuntimeHomes.Name, conf.RuntimeJavaHomes.Name, conf.RuntimeDir.Name, conf.WorkerClassPaths.Name} {
		cfg[key] = client[key]
	}
	return plugins.CollectCredentials(ctx, cfg, conf.AutoCredentialClasses(conf.Merge(stored, options)))
}
