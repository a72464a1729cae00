package supervisor

import "github.com/gale/gale/internal/thrift/gale"

// voucher returns the Vouch of a worker's site.
func (n *node) voucher(o order) func() (done func()) {
	count := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.vouched == nil {
			n.vouched = map[string]int{}
		}
		n.vouched[o.Work.ID] += change
		if n.vouched[o.Work.ID] == 0 {
			delete(n.vouched, o.Work.ID)
		}
	}
	return func() func() {
		count(1)
		return func() { count(-1) }
	}
}

// vouchedFor covers all of a topology's slots, since they wait for one another's preparations.
func (n *node) vouchedFor() (reports []gale.WorkerReport) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.runners {
		if n.vouched[r.wanted.Work.ID] > 0 {
			reports = append(reports, gale.WorkerReport{Worker: r.wanted.workerID()})
		}
	}
	return reports
}
