package conf

// Keys: Rate limits, scaling and autoscaling. They apply to topologies on native workers.
var (
	// MaxRate limits the component on which it is set to this many tuples a second, over all of its tasks. It counts
	// what a spout emits, or a bolt executes.
	MaxRate = optionalKey("gale.max.rate", amount)
	// Tasks maps component ids to numbers of tasks, and overrides the numbers that they declare. `gale scale` sets it.
	Tasks = optionalKey("gale.tasks", mapOf(atLeast(1)))

	// AutoscaleMaxTasks turns autoscaling on, and is the most tasks that it gives a bolt. A bolt may set its own value.
	AutoscaleMaxTasks = optionalKey("gale.autoscale.max.tasks", atLeast(1))
	// AutoscaleMinTasks is the fewest tasks that autoscaling leaves a bolt. A bolt may set its own value.
	AutoscaleMinTasks = key("gale.autoscale.min.tasks", 1, atLeast(1))
	// AutoscaleMaxWorkers lets autoscaling change the number of workers too, between topology.workers and this value.
	AutoscaleMaxWorkers = optionalKey("gale.autoscale.max.workers", atLeast(1))
	// AutoscaleWindowSecs is how long autoscaling measures the load before each decision.
	AutoscaleWindowSecs = seconds(key("gale.autoscale.window.secs", 60, atLeast(2)))
)
