package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/conf"
)

// WorkerLoginsRoot has a node for each topology whose stock workers log in to ZooKeeper. The node holds the
// [Digest] of their payload. It must be written before the topology's other nodes, whose ACLs then admit that
// login.
const WorkerLoginsRoot = "/gale/guests"

// workerRights returns the rights that Storm gives a topology's workers on the topology's node under a top-level
// node.
func workerRights(top string) int32 {
	switch top {
	case "storms", "assignments", "credentials", "logconfigs":
		return zk.PermRead
	case "workerbeats", "errors", "backpressure":
		return zk.PermAll
	}
	return 0
}

// publicNodes, and the root, are readable by everyone. A stock worker asks whether they exist, and newer
// ZooKeepers, such as 3.9.6, tell that only to a client that may read them.
const publicNodes = "assignments storms supervisors workerbeats errors blobstore nimbuses logconfigs backpressure"

// IsPrivate reports whether only the daemons can read and write the store that cfg names.
func IsPrivate(cfg conf.Config) bool {
	return conf.EmbeddedStore.Get(cfg) != "" || HasACLs(cfg)
}

// HasACLs reports whether the store is a ZooKeeper whose nodes are closed to others.
func HasACLs(cfg conf.Config) bool {
	return conf.EmbeddedStore.Get(cfg) == "" && conf.ZooKeeperAuthScheme.Get(cfg) != ""
}

// Digest returns the id that ZooKeeper gives to one who logs in with USER:PASSWORD.
func Digest(payload string) string {
	user, password, _ := strings.Cut(payload, ":")
	return zk.DigestACL(zk.PermAll, user, password)[0].ID
}

// SuperACL returns, as SCHEME:ID, who has every right on every node.
func SuperACL(cfg conf.Config) string {
	if id := conf.ZooKeeperSuperACL.Get(cfg); id != "" {
		return id
	}
	return "digest:" + Digest(conf.ZooKeeperAuthPayload.Get(cfg))
}

// rights are the ACLs that a process gives to the nodes that it creates.
type rights struct {
	// payload is empty for a process that does not log in.
	payload       string
	daemons, drpc []zk.ACL
}

func rightsOf(cfg conf.Config) (r rights, _ error) {
	if !HasACLs(cfg) {
		if section, err := jaas.Find(cfg, jaas.ZooKeeper); err != nil {
			return r, err
		} else if section != nil {
			return r, fmt.Errorf("the section %s of %s asks for SASL with ZooKeeper, which gale lacks; set %s",
				jaas.ZooKeeper, conf.LoginConfig.Get(cfg), conf.ZooKeeperAuthScheme.Name)
		}
		return rights{daemons: zk.WorldACL(zk.PermAll)}, nil
	}
	if conf.IsJStorm(cfg) {
		return r, fmt.Errorf("%s is set, but JStorm's clients and workers need open nodes", conf.ZooKeeperAuthScheme.Name)
	}
	r.payload = conf.ZooKeeperAuthPayload.Get(cfg)
	if conf.ZooKeeperAuthScheme.Get(cfg) != "digest" || !strings.Contains(r.payload, ":") {
		return r, fmt.Errorf("%s must be digest, and %s USER:PASSWORD", conf.ZooKeeperAuthScheme.Name, conf.ZooKeeperAuthPayload.Name)
	}
	own := "digest:" + Digest(r.payload)
	for _, id := range slices.Compact([]string{SuperACL(cfg), own}) {
		r.daemons = append(r.daemons, entry(id, zk.PermAll))
	}
	if id := conf.ZooKeeperDRPCACL.Get(cfg); id != "" {
		r.drpc = []zk.ACL{entry(id, zk.PermRead)}
	}
	if slices.ContainsFunc(slices.Concat(r.daemons, r.drpc), func(e zk.ACL) bool { return e.ID == "" }) {
		return r, fmt.Errorf("%s and %s take SCHEME:ID, such as digest:storm:HASH", conf.ZooKeeperSuperACL.Name, conf.ZooKeeperDRPCACL.Name)
	}
	return r, nil
}

func entry(id string, perms int32) zk.ACL {
	scheme, name, _ := strings.Cut(id, ":")
	return zk.ACL{Perms: perms, Scheme: scheme, ID: name}
}

// logIn authenticates, and waits for the first connection. The library logs in again on each later connection.
func (z *zooKeeper) logIn(ctx context.Context) error {
	if z.payload != "" {
		_, err := call(ctx, z.conn, func() (any, error) { return nil, z.conn.AddAuth("digest", []byte(z.payload)) })
		if err != nil {
			return err
		}
	}
	_, err := z.Children(ctx, "/")
	return err
}

func (z *zooKeeper) aclOf(full string) ([]zk.ACL, error) {
	if z.payload == "" || !within(full, z.root) {
		return z.daemons, nil
	}
	own := path.Join("/", strings.TrimPrefix(full, z.root))
	if within(own, "/secretkeys/DRPC") {
		return slices.Concat(z.daemons, z.drpc), nil
	}
	parts := strings.Split(own, "/")[1:]
	if len(parts) == 1 && (own == "/" || slices.Contains(strings.Fields(publicNodes), parts[0])) {
		return slices.Concat(z.daemons, zk.WorldACL(zk.PermRead)), nil
	}
	perms := workerRights(parts[0])
	if perms == 0 || len(parts) == 1 {
		return z.daemons, nil
	}
	login, _, err := z.conn.Get(path.Join(z.root, WorkerLoginsRoot, parts[1]))
	if errors.Is(err, zk.ErrNoNode) {
		return z.daemons, nil
	}
	return append(slices.Clone(z.daemons), zk.ACL{Perms: perms, Scheme: "digest", ID: string(login)}), err
}

// CheckACLs returns the nodes whose ACL differs from the one that they would be created with. If fix is set, it
// corrects them.
func CheckACLs(ctx context.Context, s Store, fix bool) (wrong []string, _ error) {
	z, ok := s.(*zooKeeper)
	if !ok || z.payload == "" {
		return nil, nil
	}
	var failures error
	for queue := []string{"/"}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		p := queue[0]
		right, err := at(ctx, z, p, nil, func(full string) (bool, error) { return z.checkACL(full, fix) })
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

const daemonNodes = "gale supervisors nimbuses leader-lock profilerconfigs blobstore blobstoremaxkeysequencenumber secretkeys"

func (z *zooKeeper) checkACL(full string, fix bool) (right bool, _ error) {
	want, err := z.aclOf(full)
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
