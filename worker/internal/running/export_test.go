package running

// TaskStack is what the worker reads from the stack of a task's own goroutine.
type TaskStack struct {
	Parked, Backpressured, Waiting bool
	LastCall, Text                 string
}

// ReadTaskStack returns the zero TaskStack if the task's goroutine is not found.
func ReadTaskStack(id int) TaskStack {
	s := taskGoroutineStack(stacksByTask()[id])
	if s == nil {
		return TaskStack{}
	}
	return TaskStack{s.isParked(), s.isBackpressured(), s.isWaiting(), s.lastCall(), s.String()}
}
