package history

import (
	"slices"
	"strings"
)

const latchRoot = "/storm/leader-lock/"

// leaderOnlyRoots hold the nodes that only the leader may write.
var leaderOnlyRoots = []string{"/storm/storms/", "/storm/assignments/", "/storm/gale/topologies/", "/storm/gale/assignments/", "/storm/gale/history"}

// eachLeaderWrite replays the election, in which the oldest latch node leads. It calls visit for each write that only the leader
// may make, with the creation of the leader's node, which is zero while there is no leader.
func eachLeaderWrite(log []Transaction, visit func(write, leader Transaction)) {
	var queue []Transaction
	for _, t := range log {
		switch isLatch := strings.HasPrefix(t.Path, latchRoot); {
		case t.Op == End:
			queue = slices.DeleteFunc(queue, func(node Transaction) bool { return node.Session == t.Session })
		case isLatch && t.Op == Create:
			queue = append(queue, t)
		case isLatch && t.Op == Delete:
			queue = slices.DeleteFunc(queue, func(node Transaction) bool { return node.Path == t.Path })
		case slices.ContainsFunc(leaderOnlyRoots, func(root string) bool { return strings.HasPrefix(t.Path, root) }):
			var leader Transaction
			if len(queue) > 0 {
				leader = queue[0]
			}
			visit(t, leader)
		}
	}
}

func (v *violations) checkLeaders(log []Transaction) {
	reported := map[int64]bool{}
	eachLeaderWrite(log, func(write, leader Transaction) {
		if write.Session != leader.Session && !reported[write.Session] {
			reported[write.Session] = true
			v.add(OneLeader, "session %#x wrote %s at zxid %#x, while %#x led", write.Session, write.Path, write.Zxid, leader.Session)
		}
	})
}

// Terms counts the leaders that wrote, and the writes that were checked against the election.
func Terms(log []Transaction) (terms, writes int) {
	var last Transaction
	eachLeaderWrite(log, func(_, leader Transaction) {
		writes++
		if leader != last {
			terms, last = terms+1, leader
		}
	})
	return terms, writes
}
