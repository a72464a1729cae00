package history

import (
	"slices"
	"strings"
)

const latchRoot = "/storm/leader-lock/"

// leadersRoots hold the nodes that only the leader may write.
var leadersRoots = []string{"/storm/storms/", "/storm/assignments/", "/storm/gale/topologies/", "/storm/gale/assignments/", "/storm/gale/history"}

// eachLeadersWrite replays the election, whose winner has the oldest latch node. winner is zero while there is none.
func eachLeadersWrite(log []Transaction, visit func(write, winner Transaction)) {
	var queue []Transaction
	for _, t := range log {
		switch isLatch := strings.HasPrefix(t.Path, latchRoot); {
		case t.Op == End:
			queue = slices.DeleteFunc(queue, func(node Transaction) bool { return node.Session == t.Session })
		case isLatch && t.Op == Create:
			queue = append(queue, t)
		case isLatch && t.Op == Delete:
			queue = slices.DeleteFunc(queue, func(node Transaction) bool { return node.Path == t.Path })
		case slices.ContainsFunc(leadersRoots, func(root string) bool { return strings.HasPrefix(t.Path, root) }):
			var winner Transaction
			if len(queue) > 0 {
				winner = queue[0]
			}
			visit(t, winner)
		}
	}
}

func (v *verdict) checkLeaders(log []Transaction) {
	reported := map[int64]bool{}
	eachLeadersWrite(log, func(write, winner Transaction) {
		if write.Session != winner.Session && !reported[write.Session] {
			reported[write.Session] = true
			v.add(OneLeader, "session %#x wrote %s at zxid %#x, while %#x led", write.Session, write.Path, write.Zxid, winner.Session)
		}
	})
}

// Terms counts the leaders that wrote, and the writes that were held against the election.
func Terms(log []Transaction) (terms, writes int) {
	var last Transaction
	eachLeadersWrite(log, func(_, winner Transaction) {
		writes++
		if winner != last {
			terms, last = terms+1, winner
		}
	})
	return terms, writes
}
