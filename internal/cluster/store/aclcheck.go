package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/internal/conf"
)

// CheckACLs returns the nodes whose ACL differs from the one that they would be created with. If fix is set, it
// corrects them.
func CheckACLs(ctx context.Context, s Store, fix bool) (wrong []string, _ error) {
	if view, ok := s.(interface{ Unwrap() Store }); ok {
		s = view.Unwrap()
	}
	z, ok := s.(*zooKeeper)
	if !ok || !z.closed {
		return nil, nil
	}
	daemons, failures := z.checkedDaemons(ctx)
	if daemons == nil {
		return nil, failures
	}
	for queue := []string{"/"}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		p := queue[0]
		right, err := at(ctx, z, p, nil, func(full string) (bool, error) { return z.checkACL(daemons, full, fix) })
		var children []string
		if err == nil {
			if !right {
				wrong = append(wrong, p)
			}
			children, err = z.Children(ctx, p)
		}
		if errors.Is(err, errUnreachable) || errors.Is(err, ErrClosed) {
			return wrong, err
		} else if failures == nil && !errors.Is(err, ErrNotFound) {
			failures = err
		}
		for _, name := range children {
			// Other top-level nodes are not Storm's. They may hold Trident's state, or be ZooKeeper's own.
			if p != "/" || workerRights(name) != 0 || slices.Contains(strings.Fields(daemonNodes), name) {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return wrong, failures
}

// checkedDaemons returns the daemons' entries as ZooKeeper stores them. Storm's own check wants the superACL alone. If
// that is not this process, the entries admit both, so that a correction locks nobody out, and there is an error too.
func (z *zooKeeper) checkedDaemons(ctx context.Context) ([]zk.ACL, error) {
	if z.sasl == nil {
		return z.daemons, nil
	}
	facts, err := at(ctx, z, "/", nil, func(string) (aclFacts, error) { return z.probeACLs() })
	switch {
	case err != nil || z.super.ID == "":
		return facts.own, err
	case slices.Contains(facts.own, z.super):
		return []zk.ACL{z.super}, nil
	}
	return append(slices.Clone(facts.own), z.super), fmt.Errorf("ZooKeeper knows this daemon as %s:%s, so it cannot read what stock workers write; set %s to that name",
		facts.own[0].Scheme, facts.own[0].ID, conf.ZooKeeperSuperACL.Name)
}

const daemonNodes = "gale supervisors nimbuses leader-lock profilerconfigs blobstore blobstoremaxkeysequencenumber secretkeys"

func (z *zooKeeper) checkACL(daemons []zk.ACL, full string, fix bool) (right bool, _ error) {
	want, err := z.aclWith(daemons, full)
	if err != nil || full == "/" {
		return true, err
	}
	has, _, err := z.conn.GetACL(full)
	if err != nil {
		return true, err
	}
	if len(has) == len(want) && !slices.ContainsFunc(want, func(e zk.ACL) bool { return !slices.Contains(has, e) }) {
		return true, nil
	}
	if fix {
		_, err = z.conn.SetACL(full, want, -1)
	}
	return false, err
}
