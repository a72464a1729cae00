package conf

import (
	"fmt"
	"slices"
	"strings"
)

// plugins lists the keys by which Storm's and JStorm's daemons load Java classes. gale itself does the work of the
// builtin classes. Security plug-ins are in securityKeys instead, since an unknown one stops the daemon. The keys that
// are also in javaPluginKeys are ignored only in JStorm's dialect.
var plugins = []struct{ daemons, key, builtin string }{
	{"nimbus supervisor ui logviewer drpc", "storm.daemon.metrics.reporter.plugins", ""},
	{"nimbus supervisor", "storm.cluster.state.store", "ZKStateStorageFactory zookeeper_state_factory PaceMakerStateStorageFactory pacemaker_state_factory"},
	{"nimbus supervisor", "storm.meta.serialization.delegate", "GzipThriftSerializationDelegate DefaultSerializationDelegate GzipBridgeThriftSerializationDelegate ZstdBridgeThriftSerializationDelegate"},
	{"nimbus supervisor", "storm.codedistributor.class", "LocalFileSystemCodeDistributor"},
	{"nimbus", "nimbus.topology.action.notifier.plugin.class", ""},
	{"nimbus", "nimbus.autocredential.plugins.classes", ""},
	{"nimbus", "nimbus.credential.renewers.classes", ""},
	{"nimbus", "nimbus.blobstore.class", "LocalFsBlobStore"},
	{"nimbus", "nimbus.local.assignments.backend.class", "InMemoryAssignmentBackend"},
	{"nimbus", "nimbus.worker.heartbeats.recovery.strategy.class", "TimeOutWorkerHeartbeatsRecoveryStrategy"},
	{"nimbus", "nimbus.cache.class", ""},
	{"nimbus", "nimbus.config.update.handler.class", "DefaultConfigUpdateHandler"},
	{"nimbus", "nimbus.metric.uploader.class", "DefaultMetricUploader"},
	{"nimbus", "nimbus.metric.query.client.class", "DefaultMetricQueryClient"},
	{"nimbus", "storm.cluster.metrics.consumer.register", ""},
	{"nimbus", "storm.topology.metrics.system.reporters", ""},
	{"nimbus", "storm.metricstore.class", ""},
	{"nimbus", "storm.network.topography.plugin", "DefaultRackDNSToSwitchMapping"},
	{"nimbus", "blacklist.scheduler.reporter", "LogReporter"},
	{"nimbus", "blacklist.scheduler.strategy", "DefaultBlacklistStrategy"},
	{"nimbus", "topology.scheduler.strategy", "DefaultResourceAwareStrategy"},
	{"nimbus", "resource.aware.scheduler.priority.strategy", "DefaultSchedulingPriorityStrategy"},
	{"nimbus", "resource.aware.scheduler.eviction.strategy", "DefaultEvictionStrategy"},
	{"nimbus", "scheduler.config.loader.uri", ""},
	{"supervisor", "supervisor.blobstore.class", "NimbusBlobStore"},
	{"supervisor", "storm.metricprocessor.class", "NimbusMetricProcessor"},
	{"supervisor", "storm.oci.image.tag.to.manifest.plugin", ""},
	{"supervisor", "storm.oci.manifest.to.resources.plugin", ""},
	{"supervisor", "storm.oci.resources.localizer", ""},
}

// Plugin is a plug-in that a key asks for. Class is empty if the key's value is not a class.
type Plugin struct{ Key, Class string }

// IgnoredPlugins returns the plug-ins that c configures for a daemon, such as nimbus, and that gale does not run.
func IgnoredPlugins(c Config, daemon string) []Plugin {
	return slices.DeleteFunc(daemonPlugins(c, daemon), func(p Plugin) bool {
		return slices.ContainsFunc(JavaPlugins(c), func(runs JavaPlugin) bool { return runs.Key == p.Key })
	})
}

// daemonPlugins returns the plug-ins that c configures for a daemon, apart from the builtin ones.
func daemonPlugins(c Config, daemon string) (found []Plugin) {
	for _, p := range plugins {
		if !slices.Contains(strings.Fields(p.daemons), daemon) {
			continue
		}
		for _, item := range itemsOf(c[p.key]) {
			// Only the class is reported, since the rest of an entry, or a URI, may hold a password.
			if entry, isMap := item.(map[string]any); isMap {
				item = entry["class"]
			}
			if !classOtherThan(strings.Fields(p.builtin)...)(item) {
				continue
			}
			plugin := Plugin{Key: p.key}
			if !strings.HasSuffix(p.key, ".uri") {
				plugin.Class = fmt.Sprint(item)
			}
			found = append(found, plugin)
		}
	}
	return found
}
