package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/go-zookeeper/zk"
)

// ProbePrefix begins the path of an ephemeral node that a daemon creates for a moment, to learn how ZooKeeper applies
// ACLs.
const ProbePrefix = "/gale-probe-"

// aclFacts are what only the server knows of a SASL login. Before ZooKeeper 3.7, no request asks for them.
type aclFacts struct {
	// own has an entry with every right for each identity of this process. The server's settings decide whether a
	// principal keeps its host and realm.
	own []zk.ACL
	// guardsExists means that only a client that may read a node can ask whether it exists.
	guardsExists bool
}

// An aclProbe caches the facts for one connection, since the next may lead to another release of ZooKeeper.
type aclProbe struct {
	mu         sync.Mutex
	facts      aclFacts
	connection context.Context
}

// probeACLs fails with zk.ErrNoNode if the root does not exist yet.
func (z *zooKeeper) probeACLs() (aclFacts, error) {
	z.probe.mu.Lock()
	defer z.probe.mu.Unlock()
	connection := z.conn.connection()
	if z.probe.connection == connection {
		return z.probe.facts, nil
	}
	full := path.Join(z.root, fmt.Sprintf("%s%x", ProbePrefix, z.conn.SessionID()))
	if _, err := z.conn.Create(full, nil, zk.FlagEphemeral, zk.AuthACL(zk.PermAdmin)); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return aclFacts{}, err
	}
	own, _, err := z.conn.GetACL(full)
	for i := range own {
		own[i].Perms = zk.PermAll
	}
	_, _, existsErr := z.conn.Exists(full)
	guarded := errors.Is(existsErr, zk.ErrNoAuth)
	if guarded {
		existsErr = nil
	}
	if err := errors.Join(err, existsErr, z.conn.Delete(full, -1)); err != nil {
		return aclFacts{}, err
	}
	z.probe.facts, z.probe.connection = aclFacts{own, guarded}, connection
	return z.probe.facts, nil
}
