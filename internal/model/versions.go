package model

import "fmt"

// Versions is the range of a protocol's versions that a program speaks.
//
// A submitted binary keeps the library that it was built with, so the daemons and the workers of one
// cluster come from different releases. To change a protocol, raise Max, and use the change only
// where Negotiate returns the new version. Raising Min stops every older binary.
//
// Min is sent as "version", because the first release reads only that field and demands that it be 1.
type Versions struct {
	Min int `json:"version"`
	// Max is missing in the first release's messages, and then equals Min.
	Max int `json:"maxVersion,omitempty"`
}

// Negotiate returns the highest version that both sides speak.
func (v Versions) Negotiate(peer Versions) (version int, ok bool) {
	version = min(v.highest(), peer.highest())
	return version, version >= max(v.Min, peer.Min)
}

func (v Versions) highest() int { return max(v.Min, v.Max) }

// Range returns "1" or "1 to 3", for an error message.
func (v Versions) Range() string {
	if v.highest() == v.Min {
		return fmt.Sprint(v.Min)
	}
	return fmt.Sprint(v.Min, " to ", v.Max)
}
