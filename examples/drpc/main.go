// Drpc shows distributed RPC. It serves the function "factors", which splits a number into primes.
//
// A DRPC spout emits each call as a tuple with the fields "args" and "return-info". A bolt computes the result, and a
// return bolt sends that back to the caller.
//
//	gale dev ./examples/drpc
//	curl localhost:3774/drpc/factors/360
package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New()
	t.DRPCSpout("calls", "factors")
	t.BoltFunc("factor", factor).Parallelism(4).
		From("calls", topology.Shuffle()).Emits("result", "return-info")
	t.DRPCReturn("return").From("factor", topology.Shuffle())
	worker.Main(t)
}

// factor emits the result together with "return-info", which tells the return bolt whose call it answers. If factor
// returns an error, the call fails.
func factor(in topology.Tuple, out *topology.Collector) error {
	n, err := strconv.ParseUint(strings.TrimSpace(in.Field("args").String()), 10, 48)
	if err != nil || n < 2 {
		return fmt.Errorf("want a number from 2 that fits 48 bits, not %.40q", in.Field("args"))
	}
	var primes []string
	for p := uint64(2); p*p <= n; p++ {
		for ; n%p == 0 && n > p; n /= p {
			primes = append(primes, fmt.Sprint(p))
		}
	}
	out.Emit(topology.String(strings.Join(append(primes, fmt.Sprint(n)), " ")), in.Field("return-info"))
	return nil
}
