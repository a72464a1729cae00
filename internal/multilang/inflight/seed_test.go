package inflight

import "flag"

// The command line can still choose another seed.
func init() { _ = flag.Set("rapid.seed", "1") }
