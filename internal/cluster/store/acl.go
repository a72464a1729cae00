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
// ZooKeepers, such as 3.9.6, tell that only to a client that may read them. Under a SASL login they stay closed, as
// in Storm, unless the server is one of those.
const publicNodes = "assignments storms supervisors workerbeats errors blobstore nimbuses logconfigs backpressure"

// IsPrivate reports whether only the daemons can read and write the store that cfg names.
func IsPrivate(cfg conf.Config) bool {
	return conf.EmbeddedStore.Get(cfg) != "" || HasACLs(cfg)
}

// HasACLs reports whether the store is a ZooKeeper whose nodes are closed to others.
func HasACLs(cfg conf.Config) bool {
	if conf.EmbeddedStore.Get(cfg) != "" {
		return false
	}
	if conf.ZooKeeperAuthScheme.Get(cfg) != "" {
		return true
	}
	// A JAAS file that has become unreadable must not open the nodes of the next topology.
	login, err := saslLoginOf(cfg)
	return (login != nil || err != nil) && !conf.IsJStorm(cfg)
}

// ReadsOnlyKeys reports whether the process is a DRPC server with a login of its own, which may read nothing but the
// keys of its tokens.
func ReadsOnlyKeys(cfg conf.Config) bool {
	return conf.DaemonOf(cfg) == "drpc" && conf.ZooKeeperDRPCACL.Get(cfg) != "" && HasACLs(cfg)
}

// Digest returns the id that ZooKeeper gives to one who logs in with USER:PASSWORD.
func Digest(payload string) string {
	user, password, _ := strings.Cut(payload, ":")
	return zk.DigestACL(zk.PermAll, user, password)[0].ID
}

// SuperACL returns, as SCHEME:ID, who has every right on every node. It is "" if a login by Kerberos leaves that open.
func SuperACL(cfg conf.Config) string {
	if id := conf.ZooKeeperSuperACL.Get(cfg); id != "" {
		return id
	}
	if payload := digestPayload(cfg); payload != "" {
		return "digest:" + Digest(payload)
	}
	if login, _ := saslLoginOf(cfg); login != nil && login.user() != "" {
		return "sasl:" + login.user()
	}
	return ""
}

func digestPayload(cfg conf.Config) string {
	if conf.ZooKeeperAuthScheme.Get(cfg) != "digest" {
		return ""
	}
	return conf.ZooKeeperAuthPayload.Get(cfg)
}

// rights are a process's logins, and the ACLs that it gives to the nodes that it creates.
type rights struct {
	// payload is empty, and sasl is nil, for a process that does not log in that way.
	payload string
	sasl    *saslLogin
	// closed means that the nodes are not open to everyone.
	closed        bool
	readsOnlyKeys bool
	super         zk.ACL
	daemons, drpc []zk.ACL
}

func rightsOf(cfg conf.Config) (r rights, err error) {
	r.sasl, err = saslLoginOf(cfg)
	if err == nil && r.sasl != nil {
		err = r.sasl.check()
	}
	r.closed, r.daemons = HasACLs(cfg), zk.WorldACL(zk.PermAll)
	if err != nil || !r.closed {
		return r, err
	}
	if conf.IsJStorm(cfg) {
		return r, fmt.Errorf("%s is set, but JStorm's clients and workers need open nodes", conf.ZooKeeperAuthScheme.Name)
	}
	r.payload, r.readsOnlyKeys = digestPayload(cfg), ReadsOnlyKeys(cfg)
	if (r.sasl == nil || r.payload != "") && !strings.Contains(r.payload, ":") {
		return r, fmt.Errorf("without a SASL login, %s must be digest, and %s USER:PASSWORD", conf.ZooKeeperAuthScheme.Name, conf.ZooKeeperAuthPayload.Name)
	}
	super := SuperACL(cfg)
	if super == "" && conf.DaemonOf(cfg) == "nimbus" {
		return r, fmt.Errorf("%s logs in to ZooKeeper by Kerberos, so %s must be the name that ZooKeeper gives the daemons, such as sasl:storm",
			r.sasl, conf.ZooKeeperSuperACL.Name)
	}
	r.super = entry(super, zk.PermAll)
	r.daemons = zk.AuthACL(zk.PermAll)
	if r.sasl == nil {
		r.daemons = slices.Compact([]zk.ACL{r.super, entry("digest:"+Digest(r.payload), zk.PermAll)})
	}
	if id := conf.ZooKeeperDRPCACL.Get(cfg); id != "" {
		r.drpc = []zk.ACL{entry(id, zk.PermRead)}
	}
	if super != "" && r.super.ID == "" || r.drpc != nil && r.drpc[0].ID == "" {
		return r, fmt.Errorf("%s and %s take SCHEME:ID, such as sasl:storm or digest:storm:HASH", conf.ZooKeeperSuperACL.Name, conf.ZooKeeperDRPCACL.Name)
	}
	return r, nil
}

func entry(id string, perms int32) zk.ACL {
	scheme, name, _ := strings.Cut(id, ":")
	return zk.ACL{Perms: perms, Scheme: scheme, ID: name}
}

// logIn waits for the first connection, and authenticates. Each later connection logs in again by itself.
func (z *zooKeeper) logIn(ctx context.Context) error {
	if z.sasl != nil {
		if err := z.conn.awaitLogin(ctx); err != nil {
			return err
		}
	}
	if z.payload != "" {
		_, err := call(ctx, z.conn, func() (any, error) { return nil, z.conn.AddAuth("digest", []byte(z.payload)) })
		if err != nil {
			return err
		}
	}
	if z.readsOnlyKeys {
		return nil
	}
	if _, err := z.Children(ctx, "/"); err != nil {
		return err
	}
	return z.refuseToCloseUnasked(ctx)
}

// refuseToCloseUnasked fails for a cluster that has run with open nodes although its JAAS file has a section for
// ZooKeeper. Closing the nodes would cut off its daemons and workers.
func (z *zooKeeper) refuseToCloseUnasked(ctx context.Context) error {
	if !z.closed || z.sasl == nil || !z.sasl.implied {
		return nil
	}
	acl, err := at(ctx, z, "/storms", nil, func(full string) ([]zk.ACL, error) {
		acl, _, err := z.conn.GetACL(full)
		return acl, err
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if slices.Equal(acl, zk.WorldACL(zk.PermAll)) {
		return fmt.Errorf("%s would close the nodes of this cluster, which are open, to the Java daemons and workers that use them; "+
			"set %s to false to leave them open, or to true to close them", z.sasl, conf.ZooKeeperSASL.Name)
	}
	return err
}

// denial says why a node's ACL may not admit this process.
func (r rights) denial() string {
	if r.sasl != nil {
		return fmt.Sprintf("%s must log in as the user of %s", r.sasl, conf.ZooKeeperSuperACL.Name)
	}
	return fmt.Sprintf("check %s, which only daemons read from storm-cluster-auth.yaml, or give the file in %s a section %s",
		conf.ZooKeeperAuthPayload.Name, conf.LoginConfig.Name, jaas.ZooKeeper)
}

func (z *zooKeeper) aclOf(full string) ([]zk.ACL, error) { return z.aclWith(z.daemons, full) }

// aclWith returns a node's ACL: the entries of the daemons, and those of whoever else needs the node.
func (z *zooKeeper) aclWith(daemons []zk.ACL, full string) ([]zk.ACL, error) {
	if !z.closed || !within(full, z.root) {
		return daemons, nil
	}
	own := path.Join("/", strings.TrimPrefix(full, z.root))
	if within(own, "/secretkeys/DRPC") {
		return slices.Concat(daemons, z.drpc), nil
	}
	parts := strings.Split(own, "/")[1:]
	if len(parts) == 1 && (own == "/" || slices.Contains(strings.Fields(publicNodes), parts[0])) {
		return z.publicACL(daemons)
	}
	perms := workerRights(parts[0])
	if perms == 0 || len(parts) == 1 {
		return daemons, nil
	}
	login, _, err := z.conn.Get(path.Join(z.root, WorkerLoginsRoot, parts[1]))
	if errors.Is(err, zk.ErrNoNode) {
		return daemons, nil
	}
	return append(slices.Clone(daemons), zk.ACL{Perms: perms, Scheme: "digest", ID: string(login)}), err
}

func (z *zooKeeper) publicACL(daemons []zk.ACL) ([]zk.ACL, error) {
	if z.sasl != nil {
		facts, err := z.probeACLs()
		if errors.Is(err, zk.ErrNoNode) {
			return daemons, nil // The root is being created. The leader's check of the ACLs opens it if need be.
		}
		if err != nil || !facts.guardsExists {
			return daemons, err
		}
	}
	return slices.Concat(daemons, zk.WorldACL(zk.PermRead)), nil
}
