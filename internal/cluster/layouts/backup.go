package layouts

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/store"
)

const maxNodes = 2 << 20

// Node is the path and the raw content of a node.
type Node struct {
	Path string `json:"path"`
	Data []byte `json:"data,omitempty"`
}

// transientNodes match the nodes that end with a session, or that live workers write again.
var transientNodes = []string{
	store.ProbePrefix + "*", "/supervisors/*", nimbusesRoot + "/*", leaderLockRoot + "/*", "/blobstore/*/*",
	"/workerbeats/*/*", "/backpressure/*/*", "/errors/*/*/*",
	jstormlayout.MasterPath, "/nimbus_slave*/*",
	jstormlayout.StormNodesRoot + nimbusesRoot + "/*", jstormlayout.StormNodesRoot + leaderLockRoot + "/*",
}

// DurableNodes returns all nodes but the transient ones, parents first. It includes nodes that gale does not know.
func DurableNodes(ctx context.Context, s store.Store) (nodes []Node, _ error) {
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		names, err := s.Children(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			child := path.Join(queue[0], name)
			// With / for a root, the server's own nodes lie among the cluster's.
			if child == "/zookeeper" || slices.ContainsFunc(transientNodes, func(pattern string) bool { ok, _ := path.Match(pattern, child); return ok }) {
				continue
			}
			data, err := s.Get(ctx, child)
			if errors.Is(err, store.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			nodes, queue = append(nodes, Node{child, data}), append(queue, child)
			if len(nodes) > maxNodes {
				return nil, fmt.Errorf("the cluster has more than %d nodes", maxNodes)
			}
		}
	}
	return nodes, nil
}

// RequireVacant fails if a Nimbus uses the store, or if it has topologies.
func RequireVacant(ctx context.Context, s store.Store) error {
	errInUse := errors.New("a Nimbus runs on this state: stop every one, and wait for its session to end")
	if leader, err := jstormlayout.Master(ctx, s); err != nil {
		return err
	} else if leader != "" {
		return errInUse
	}
	for _, root := range []string{leaderLockRoot, jstormlayout.StormNodesRoot + leaderLockRoot, stormsRoot, jstormlayout.BasesRoot} {
		names, err := s.Children(ctx, root)
		switch {
		case err != nil:
			return err
		case len(names) > 0 && strings.HasSuffix(root, leaderLockRoot):
			return errInUse
		case len(names) > 0:
			return fmt.Errorf("this state has topologies, such as %s, and none is overwritten: choose another storm.zookeeper.root", names[0])
		}
	}
	return nil
}

// PutNodes writes nodes. The topologies' statuses go last, so that an interrupted restore leaves no topology that
// exists but lacks some of its nodes.
func PutNodes(ctx context.Context, s store.Store, nodes []Node) error {
	for _, statuses := range []bool{false, true} {
		for _, node := range nodes {
			if (strings.HasPrefix(node.Path, stormsRoot+"/") || strings.HasPrefix(node.Path, jstormlayout.BasesRoot+"/")) != statuses {
				continue
			}
			if err := s.Put(ctx, node.Path, node.Data); err != nil {
				return err
			}
		}
	}
	return nil
}
