package conf

import (
	"fmt"
	"slices"
	"strings"
)

// PluginKind is one of the interfaces by which Storm's Nimbus can be extended.
type PluginKind string

// The kinds of plug-in that gale runs in a JVM. AutoCredentials is for clients.
const (
	AuthorizerPlugin    PluginKind = "authorizer"
	ImpersonationPlugin PluginKind = "impersonationAuthorizer"
	ValidatorPlugin     PluginKind = "validator"
	NotifierPlugin      PluginKind = "notifier"
	CredentialPlugin    PluginKind = "credentialPlugin"
	RenewerPlugin       PluginKind = "credentialRenewer"
	SchedulerPlugin     PluginKind = "scheduler"
	RackMapperPlugin    PluginKind = "rackMapper"
	AutoCredentials     PluginKind = "autoCredentials"
)

// A JavaPlugin is a class that needs a JVM, since gale has no version of its own.
type JavaPlugin struct {
	Kind  PluginKind `json:"kind"`
	Key   string     `json:"key"`
	Class string     `json:"class"`
}

// javaPluginKeys lists each kind's key, with the classes of Storm that gale implements itself. JStorm has other
// interfaces, so in its dialect only the kinds that guard the cluster count.
var javaPluginKeys = []struct {
	kind         PluginKind
	key, builtin string
	guards       bool
}{
	{AuthorizerPlugin, NimbusAuthorizer.Name, "NoopAuthorizer DenyAuthorizer SimpleWhitelistAuthorizer SimpleACLAuthorizer", true},
	{ImpersonationPlugin, ImpersonationAuthorizer.Name, "NoopAuthorizer DenyAuthorizer ImpersonationAuthorizer", true},
	{ValidatorPlugin, TopologyValidator.Name, "DefaultTopologyValidator " + strictValidator, true},
	{NotifierPlugin, ActionNotifier.Name, "", false},
	{CredentialPlugin, CredentialPlugins.Name, "", false},
	{RenewerPlugin, CredentialRenewers.Name, "", false},
	{SchedulerPlugin, StormScheduler.Name, "DefaultScheduler EvenScheduler IsolationScheduler ResourceAwareScheduler even isolation resource-aware", false},
	{RackMapperPlugin, RackMapper.Name, "DefaultRackDNSToSwitchMapping", false},
}

const strictValidator = "StrictTopologyValidator"

// JavaPlugins returns the classes of these kinds that c asks for, or those of all of Nimbus's kinds if none is given.
func JavaPlugins(c Config, kinds ...PluginKind) (found []JavaPlugin) {
	for _, p := range javaPluginKeys {
		if len(kinds) > 0 && !slices.Contains(kinds, p.kind) || !p.guards && IsJStorm(c) || p.kind == RackMapperPlugin && !schedulesByRack(c) {
			continue
		}
		for _, item := range itemsOf(c[p.key]) {
			if class := strings.TrimSpace(fmt.Sprint(item)); enabled(item) && !isBuiltin(class, p.builtin) {
				found = append(found, JavaPlugin{p.kind, p.key, class})
			}
		}
	}
	return found
}

// AutoCredentialClasses returns the classes of topology.auto-credentials.
func AutoCredentialClasses(c Config) (found []JavaPlugin) {
	const key = "topology.auto-credentials"
	for _, item := range itemsOf(c[key]) {
		if enabled(item) {
			found = append(found, JavaPlugin{AutoCredentials, key, fmt.Sprint(item)})
		}
	}
	return found
}

// HasJavaPlugin reports whether c asks for a class of this kind that needs a JVM.
func HasJavaPlugin(c Config, kind PluginKind) bool { return len(JavaPlugins(c, kind)) > 0 }

// ValidatesStrictly reports whether c asks for Storm's StrictTopologyValidator.
func ValidatesStrictly(c Config) bool {
	return isBuiltin(strings.TrimSpace(TopologyValidator.Get(c)), strictValidator)
}

func schedulesByRack(c Config) bool {
	scheduler, _ := SchedulerOf(c)
	return scheduler == ResourceAwareScheduler || scheduler == JavaScheduler
}

// isBuiltin reports whether a class is Storm's own of one of these names. A user's class may have the same name, so the
// package counts, although it may be left out.
func isBuiltin(class, names string) bool {
	name := className(class)
	return slices.Contains(strings.Fields(names), name) &&
		(class == name || matchesAny("org.apache.storm.* backtype.storm.* com.alibaba.jstorm.*", class))
}

// itemsOf returns the items of a list, or else the one value.
func itemsOf(v any) []any {
	switch v := v.(type) {
	case []any:
		return v
	case []string:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = item
		}
		return items
	}
	return []any{v}
}
