package conf

// Keys that size a native topology.
var (
	// MaxRate, set on a component, is the most tuples a second that all its tasks together emit or execute.
	MaxRate = optionalKey("gale.max.rate", amount)
	// Tasks gives components, by id, another number of tasks than they declare. gale scale sets it.
	Tasks = optionalKey("gale.tasks", mapOf(atLeast(1)))

	// AutoscaleMaxTasks turns autoscaling on, and bounds each bolt's tasks. A bolt may set its own.
	AutoscaleMaxTasks = optionalKey("gale.autoscale.max.tasks", atLeast(1))
	// AutoscaleMinTasks is the fewest tasks that autoscaling leaves a bolt. A bolt may set its own.
	AutoscaleMinTasks = key("gale.autoscale.min.tasks", 1, atLeast(1))
	// AutoscaleMaxWorkers lets autoscaling change the workers too, from topology.workers up to this.
	AutoscaleMaxWorkers = optionalKey("gale.autoscale.max.workers", atLeast(1))
	// AutoscaleWindowSecs is how long autoscaling measures before each decision.
	AutoscaleWindowSecs = seconds(key("gale.autoscale.window.secs", 60, atLeast(2)))
)
