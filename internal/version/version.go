// Package version says which release this is.
package version

import "runtime/debug"

// Storm is the release of Apache Storm that gale stands for. Clients choose their calls by it.
const Storm = "2.8.3"

// Gale returns the version that the go command stamped on this program.
func Gale() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
