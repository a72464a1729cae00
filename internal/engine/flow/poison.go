package flow

// When a record is poison
//
// A record that keeps failing is poison, and becomes a dead letter. But if a bolt fails every record, as when its
// database is down, none of them is to blame. So a record is poison only if both of these hold:
//
//  1. It has failed as often as its settings allow, and is not in the grace period of transient errors
//     (errors.go).
//  2. The bolt has acked another tuple since the record first failed, which proves that the bolt works. Without
//     that proof, only a few records may be given up; see MayGiveUpUnproven.
//
// A connector's spout applies this rule to the records that it emits again (connector/source), and a bolt's task to
// the tuples that it executes again (worker/internal/task). Each gathers the evidence in its own way. The task also
// allows fewer failures where a retry holds up a barrier or other tuples, and waits longer for the proof.

const (
	// DefaultMaxFailures is how often a record may fail, unless a connector's settings say otherwise.
	DefaultMaxFailures = 10
	// MaxUnproven is how many records may be given up while nothing proves that their bolt works.
	MaxUnproven = 5
)

// MayGiveUpUnproven reports whether records may count as poison although their bolt has acked nothing since they
// first failed. givenUp counts those that were given up so since the bolt's last ack, and failing all that are
// failing now.
func MayGiveUpUnproven(givenUp, failing int) bool { return givenUp+failing <= MaxUnproven }
