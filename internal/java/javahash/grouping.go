package javahash

// Scheme selects how a fields grouping maps a hash to a task: as Storm does, or as a release of JStorm does.
// Checkpoints store it.
type Scheme string

// The schemes.
const (
	Storm Scheme = ""
	// OldJStorm drops the sign of the remainder.
	OldJStorm Scheme = "jstorm-2.1"
	// JStorm also hashes a single field by itself, not as a list.
	JStorm Scheme = "jstorm"
)

// Task returns the index of the task that gets a tuple, given the hash of the list of its grouping fields.
func (s Scheme) Task(list int32, singleField bool, tasks int) int {
	if s == JStorm && singleField {
		list -= 31
	}
	remainder := int(list) % tasks
	if s == Storm {
		return (remainder + tasks) % tasks
	}
	return max(remainder, -remainder)
}
