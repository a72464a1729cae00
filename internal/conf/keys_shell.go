package conf

// Keys of shell components.
var (
	// ShellCommand, set on a component, is its whole command line. Storm's own types hold only two words.
	ShellCommand = optionalKey("gale.shell.command", listOf(text))
	// ShellEnvironment holds more environment variables for a child. Its PATH is appended to the worker's.
	ShellEnvironment = optionalKey("gale.shell.environment", mapOf(text))
	// ShellInResources starts a child in the resources directory. Otherwise it starts in one that has a link to that directory.
	ShellInResources = key("gale.shell.in.resources", true, boolean)
	// ShellPartialKeySources, set on a shell bolt, lists its inputs with a partial key grouping, each as
	// source component, stream, and the fields of the key. Without fields, the key is the first.
	ShellPartialKeySources = optionalKey("gale.shell.partial.key.sources", listOf(listOf(text)))
	// ShellTrace logs every message to and from a child.
	ShellTrace = key("gale.shell.trace", false, boolean)

	// Python is the interpreter that a supervisor builds virtual environments with.
	Python = key("gale.python", "python3", text)
	// PythonInstall has the supervisor build a virtual environment for a topology with requirements or wheels.
	PythonInstall = key("gale.python.install", true, boolean)
	// PythonInstallTimeoutSecs is how long that may take.
	PythonInstallTimeoutSecs = seconds(key("gale.python.install.timeout.secs", 900, atLeast(1)))
)
