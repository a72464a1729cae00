package gale

import "github.com/gale/gale/internal/thrift"

// GetWorkerExits counts, by topology id, the workers that have ended unasked since its submit.
var GetWorkerExits = thrift.NewMethod[thrift.Void, map[string]int64](service+"getWorkerExits", unavailable)
