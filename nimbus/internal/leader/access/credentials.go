package access

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Credentials maintains what workers log in with.
type Credentials struct {
	Term   *term.Term
	Config conf.Config
	// DefaultOwner is named in the tokens of a topology that has no owner.
	DefaultOwner string
	Store        *cluster.CredentialStore
	Topologies   *topologies.Editor
	Loader       *topologies.Loader
	Plugins      *plugins.Host
}

// Add lays a client's new credentials over a topology's present ones.
func (c *Credentials) Add(name string, credentials storm.Credentials) error {
	return c.Topologies.Modify(topologies.Ref{Name: name}, func(top *topologies.Topology) error {
		if owner := credentials.TopoOwner; owner != "" && owner != top.Base.Owner {
			return &storm.AuthorizationException{Msg: fmt.Sprintf("the credentials are for a topology of %.300q, but %q belongs to %q", owner, name, top.Base.Owner)}
		}
		top.Controls.Credentials = maps.Collect(maps.All(top.Controls.Credentials))
		maps.Copy(top.Controls.Credentials, credentials.Creds)
		return c.Term.StepDownOnError(c.Store.Put(c.Term.Context(), top.ID, top.Controls.Credentials))
	})
}

// RenewTokens gives top new worker tokens if its own are missing or old, and then reports that its credentials must
// be stored. The caller holds the write lock, and has not published top yet.
func (c *Credentials) RenewTokens(top *topologies.Topology) (bool, error) {
	if !thriftauth.TokensRequired(c.Config) {
		return false, nil
	}
	life := conf.WorkerTokenHours.Duration(c.Config)
	renewed, err := c.Store.RenewTokens(c.Term.Context(), top.ID, cmp.Or(top.Base.Owner, c.DefaultOwner), top.Controls.Credentials, time.Now(), life)
	if err != nil || maps.Equal(renewed, top.Controls.Credentials) {
		return false, err
	}
	top.Controls.Credentials = renewed
	return true, nil
}

// RenewAllTokens renews and stores the tokens of every topology that needs it. The caller holds the write lock.
func (c *Credentials) RenewAllTokens() {
	for _, top := range c.Topologies.All() {
		next := *top
		renewed, err := c.RenewTokens(&next)
		if renewed {
			err = c.Store.Put(c.Term.Context(), next.ID, next.Controls.Credentials)
		}
		c.Term.Warn("cannot renew the workers' tokens", c.Term.StepDownOnError(err), "topology", top.ID)
		if renewed && err == nil {
			c.Topologies.Publish(next)
		}
	}
}

// GrantZooKeeperAccess lets a topology's stock workers use its nodes in ZooKeeper. The caller holds the write lock.
func (c *Credentials) GrantZooKeeperAccess(id string, cfg conf.Config) error {
	if payload := conf.ZooKeeperTopologyPayload.Get(cfg); payload != "" && store.HasACLs(c.Config) {
		return c.Store.GrantWorkerAccess(c.Term.Context(), id, payload)
	}
	return nil
}

// CheckACLs checks the ACLs of existing nodes, and corrects them if the configuration says so. Those nodes may come
// from Storm, or from gale before it logged in to ZooKeeper.
func (c *Credentials) CheckACLs() {
	if !store.HasACLs(c.Config) {
		return
	}
	for _, listed := range c.Topologies.All() {
		c.Term.Exclusively(func() {
			if top, err := c.Topologies.Find(topologies.Ref{ID: listed.ID}); err == nil {
				cfg, _ := c.Loader.Conf(top.Record)
				if conf.ZooKeeperTopologyPayload.Get(cfg) == "" && !cluster.IsNative(top.Record.Runtime) {
					c.Term.Log.Error("its stock workers cannot log in to ZooKeeper; submit it again", "topology", top.ID)
				}
				_ = c.Term.StepDownOnError(c.GrantZooKeeperAccess(top.ID, cfg))
			}
		})
	}
	if !conf.ZooKeeperCheckACLs.Get(c.Config) {
		return
	}
	fix := conf.ZooKeeperFixACLs.Get(c.Config)
	wrong, err := c.Store.CheckACLs(c.Term.Context(), fix)
	c.Term.Warn("cannot check the ACLs of all nodes", err)
	if len(wrong) > 0 {
		c.Term.Log.Warn("nodes in ZooKeeper had a wrong ACL", "count", len(wrong), "first", wrong[0], "corrected", fix)
	}
}
