package conf

// Keys: Internal keys that gale sets. Do not set them in a file or in code. Storm's Thrift types cannot
// hold all that gale knows about a topology, so gale stores the rest under these keys when it builds or submits one.
// You may see them in a stored configuration. [encoding.go](../internal/model/encoding.go) describes the format.
var (
	// ShellCommand is a shell component's whole command line, if it does not have exactly the two words that Storm's
	// types hold.
	ShellCommand = optionalKey("gale.shell.command", listOf(text))
	// ShellPartialKeySources lists a shell bolt's inputs that have a partial key grouping. Each entry holds the source
	// component, the stream, and the fields of the key. Without fields, the key is the first field.
	ShellPartialKeySources = optionalKey("gale.shell.partial.key.sources", listOf(listOf(text)))
	// ShellMaxInFlight marks a bolt of the Python package that works on many tuples at once, and says how many it may be
	// sent before it has finished any.
	ShellMaxInFlight = optionalKey("gale.shell.max.in.flight", atLeast(1))
	// SpoutReplays marks a spout that can resume from a position in a checkpoint.
	SpoutReplays = optionalKey("gale.spout.replays", boolean)
	// SpoutPartitioned marks a spout whose tasks share the partitions of one log and track a watermark for each, as
	// those of connectors do.
	SpoutPartitioned = optionalKey("gale.spout.partitioned", boolean)
	// WindowSizeMillis is the size of a bolt's tumbling or sliding windows in event time.
	WindowSizeMillis = milliseconds(optionalKey("gale.window.size.ms", atLeast(1)))
	// WindowOffsetMillis says where a bolt's tumbling windows begin, as an offset from the multiples of their size.
	WindowOffsetMillis = milliseconds(optionalKey("gale.window.offset.ms", atLeast(0)))
	// WindowLatenessMillis is the allowed lateness of a bolt's windows.
	WindowLatenessMillis = milliseconds(optionalKey("gale.window.lateness.ms", atLeast(0)))
	// ProgramResumes marks a Go program whose version of the library can resume from the checkpoints of an earlier
	// submit.
	ProgramResumes = optionalKey("gale.program.resumes", boolean)
)
