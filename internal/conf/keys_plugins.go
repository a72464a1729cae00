package conf

// Keys: Nimbus plug-ins. [Plug-ins](plugins.md) says how Nimbus runs these classes. nimbus.authorizer,
// nimbus.impersonation.authorizer and storm.scheduler can name a class of your own too.
var (
	// TopologyValidator names the `ITopologyValidator` that checks each submit and update. Storm's
	// `DefaultTopologyValidator` and `StrictTopologyValidator` need no JVM.
	TopologyValidator = asWritten(optionalKey("nimbus.topology.validator", text))
	// ActionNotifier names the `ITopologyActionNotifierPlugin` that is told of each submit, kill, activation,
	// deactivation and rebalance.
	ActionNotifier = asWritten(optionalKey("nimbus.topology.action.notifier.plugin.class", text))
	// CredentialPlugins lists the `INimbusCredentialPlugin` classes that add credentials to each new topology.
	CredentialPlugins = optionalKey("nimbus.autocredential.plugins.classes", listOf(text))
	// CredentialRenewers lists the `ICredentialsRenewer` classes that keep the topologies' credentials valid.
	CredentialRenewers = optionalKey("nimbus.credential.renewers.classes", listOf(text))
	// CredentialRenewalSecs is how often Nimbus calls the classes of nimbus.credential.renewers.classes.
	CredentialRenewalSecs = seconds(key("nimbus.credential.renewers.freq.secs", 600, atLeast(1)))
	// RackMapper names the `DNSToSwitchMapping` that gives each host's rack to the resource-aware scheduler, or to a
	// scheduler of your own.
	RackMapper = asWritten(optionalKey("storm.network.topography.plugin", text))
	// PluginTimeoutSecs is how long one call of a plug-in may take. After that the call fails, and the plug-ins' JVM is
	// started again.
	PluginTimeoutSecs = seconds(key("gale.plugins.timeout.secs", 30, atLeast(1)))
	// NimbusChildopts holds the options of the JVM that runs Nimbus's plug-ins.
	NimbusChildopts = asWritten(optionalKey("nimbus.childopts", jvmOptions))
	// UIChildopts holds the options of the JVM in which the UI runs an authorizer of your own.
	UIChildopts = asWritten(optionalKey("ui.childopts", jvmOptions))
)
