package conf

// Keys: Shell components and Python.
var (
	// ShellEnvironment holds further environment variables for a shell component's process. A `PATH` in it is appended
	// to the worker's.
	ShellEnvironment = optionalKey("gale.shell.environment", mapOf(text))
	// ShellInResources starts a shell component's process in the topology's `resources` directory. If it is false, the
	// process starts in a directory that has a link named `resources`.
	ShellInResources = key("gale.shell.in.resources", true, boolean)
	// ShellBatched offers the batched protocol to a shell component's process. Components of pystorm and streamparse
	// accept it with no change.
	ShellBatched = key("gale.shell.batched", true, boolean)
	// ShellManaged says that a shell bolt keeps its state in gale's checkpoints, as a pystorm bolt does that uses
	// `gale.State`. Set it on the component. The components of a program on the Python package have it already.
	ShellManaged = key("gale.shell.managed", false, boolean)
	// ShellStateless declares that a shell bolt keeps nothing from one tuple to the next that its results depend on. An
	// exactly-once topology needs that, or `gale.shell.managed`, on each of its shell bolts.
	ShellStateless = key("gale.shell.stateless", false, boolean)
	// ShellTrace logs every multilang message to and from a shell component's process, for debugging.
	ShellTrace = key("gale.shell.trace", false, boolean)

	// Python is the Python interpreter with which a supervisor builds virtual environments.
	Python = key("gale.python", "python3", text)
	// PythonInstall makes the supervisor build a virtual environment for a topology that comes with requirements or
	// wheels.
	PythonInstall = key("gale.python.install", true, boolean)
	// PythonSystemPackages lets a topology's virtual environment also use the packages of its interpreter.
	PythonSystemPackages = key("gale.python.system.packages", false, boolean)
	// PythonInstallTimeoutSecs is how long the building of a virtual environment may take before it fails.
	PythonInstallTimeoutSecs = seconds(key("gale.python.install.timeout.secs", 900, atLeast(1)))
)
