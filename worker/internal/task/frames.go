package task

// The worker reads the stacks of its tasks to tell gale doctor what they do. It finds its way in them by the values
// below, and not by names in strings, which a rename would break silently.

// IDLabel is the pprof label that holds a task's id. The task's goroutine has it, and so has each one that it starts.
const IDLabel = "task"

// ParkFunc returns the function in which a task's goroutine waits for something to do.
func ParkFunc() any { return (*Task).park }

// CatchPanicFunc returns the function below which a task runs all user code.
func CatchPanicFunc() any { return catchPanic }
