package shellwire

// The managed protocol lets a child keep its state and its positions in the worker's checkpoints.
// docs/managed-protocol.md describes it. Its values are typed JSON.

const (
	// ManagedVersion is the version of the managed protocol.
	ManagedVersion = 1
	// ManagedEnv is the environment variable in which a parent asks for the protocol, and lists its versions.
	ManagedEnv = "GALE_MULTILANG_MANAGED"
	// Actions is the command with which a child sends a part of its answer to a request, and Result ends the answer.
	Actions = "actions"
	Result  = "result"
)

// Terminate ends a message in JSON.
func Terminate(message []byte) []byte { return append(message, terminator...) }
