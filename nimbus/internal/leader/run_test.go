package leader

import (
	"fmt"
	"testing"
)

func TestArrivingSupervisorsDoNotKeepTheStoreBusy(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		w.nodes.slow.Store(true)
		for i := range 19 {
			w.join(fmt.Sprint("new", i))
			w.pass(1)
		}
		if got := w.nodes.listings.Load(); got != 4 {
			t.Errorf("the supervisors were read %d times in 19 s, want 4", got)
		}
		w.nodes.slow.Store(false)
		w.pass(6)
		if got := len(w.Hosts.Supervisors()); got != 21 {
			t.Errorf("%d supervisors are known, want 21", got)
		}
	})
}
