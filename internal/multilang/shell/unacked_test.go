package shell

import (
	"testing"
	"time"

	"github.com/gale/gale/topology"
)

func TestUnackedInputsAreForgottenOnlyAfterTheirTimeout(t *testing.T) {
	h, now := unackedInputs{lifetime: time.Minute}, time.Unix(0, 0)
	for number := int64(1); number <= 1000; number++ {
		now = now.Add(time.Second)
		h.add(number, topology.Tuple{}, now)
		if oldest := max(number-60, 1); h.forgottenTo > oldest || len(h.inputs) > 123 {
			t.Fatalf("at %d it holds %d from %d on", number, len(h.inputs), h.forgottenTo)
		}
	}
	h.remove(990)
	for number, want := range map[int64]bool{-5: false, 1: true, 950: true, 990: false, 1000: true, 1001: false} {
		if _, ok := h.find(number); ok != want {
			t.Errorf("find(%d) = %v", number, ok)
		}
	}
}
