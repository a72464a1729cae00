// Package access connects the authorizer to the leader's topologies. [Control] says who owns and who may use a
// topology or a blob. [Credentials] issues the workers' tokens, sets up their logins to ZooKeeper, and calls the
// credential plug-ins.
package access

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Control answers questions of access. It changes nothing.
type Control struct {
	Term       *term.Term
	Policy     admission.Policy
	Auth       auth.Authorizer
	Topologies *topologies.Registry
	Loader     *topologies.Loader
	// Blob returns the entry of a key, or fails if there is none.
	Blob func(key string) (gale.BlobEntry, error)
}

// Find returns who may use the topology that ref selects.
func (c *Control) Find(ref topologies.Ref) (auth.TopologyACL, error) {
	top, err := c.Topologies.Find(ref)
	if err != nil {
		return auth.TopologyACL{}, err
	}
	return c.Of(top), nil
}

// Of returns who may use a topology. If its configuration is lost, only its owner may.
func (c *Control) Of(top *topologies.Topology) auth.TopologyACL {
	cfg, _ := c.Loader.Conf(top.Record)
	return auth.TopologyACL{Owner: top.Base.Owner, Conf: cfg}
}

// FinderOr returns a finder of topologies that takes a killed topology to belong to owner alone.
func (c *Control) FinderOr(owner string) auth.TopologyFinder {
	return func(_ context.Context, ref auth.TopologyRef) (auth.TopologyACL, error) {
		if access, err := c.Find(topologies.Ref(ref)); err == nil {
			return access, nil
		}
		return auth.TopologyACL{Owner: owner}, nil
	}
}

// PermitBlob fails unless a blob exists and the caller has one of these rights on it.
func (c *Control) PermitBlob(caller auth.Caller, key string, rights int32) error {
	entry, err := c.Blob(key)
	if err != nil {
		return err
	}
	if !blobs.IsTopologyKey(key) {
		return c.Auth.PermitBlob(c.Term.Context(), caller, key, entry.Meta.ACL, rights)
	}
	return c.Auth.PermitCode(c.Term.Context(), caller, key, func() (auth.TopologyACL, error) {
		for _, top := range c.Topologies.All() {
			for _, own := range topologies.BlobEntries(top.Topology) {
				if own.Key == key {
					return c.Find(topologies.Ref{ID: top.ID})
				}
			}
		}
		return auth.TopologyACL{}, nil
	})
}

// OwnerOf returns the owner of what a caller submits, or "" if the submission may name its own.
func (c *Control) OwnerOf(caller auth.Caller) (string, error) {
	switch user := c.Auth.User(caller); {
	case user != "":
		return user, nil
	case caller.Principal != "":
		return "", &storm.AuthorizationException{Msg: fmt.Sprintf("%.200q has no local name to own a topology; see %s", caller.Principal, conf.PrincipalToLocal.Name)}
	case conf.RunWorkerAsUser.Get(c.Policy.Conf):
		return "", &storm.AuthorizationException{Msg: fmt.Sprintf("%s is set, so only one who has logged in may submit; see %s", conf.RunWorkerAsUser.Name, conf.ThriftTransport.Name)}
	case c.Policy.Logins:
		return c.Policy.User, nil
	}
	return "", nil
}

// PermitFiles keeps a caller from reading, through its workers, a blob that it may not read itself.
func (c *Control) PermitFiles(caller auth.Caller, s *admission.Submission) error {
	for _, file := range s.Record.Files {
		if err := c.PermitBlob(caller, file.Blob.Key, storm.MayRead); err != nil {
			return err
		}
	}
	return nil
}

// LendCredentials gives a replay the credentials of its original, if their owner submits it. Where callers log in,
// only the login proves that: neither the submission's claim nor a place in topology.users does.
func (c *Control) LendCredentials(caller auth.Caller, s *admission.Submission) {
	submitter := s.Base.Owner
	if c.Policy.Logins {
		submitter = c.Auth.User(caller)
	}
	original, err := c.Topologies.Find(topologies.Ref{ID: conf.ReplayOf.Get(s.Conf)})
	if err == nil && submitter != "" && original.Base.Owner == submitter && s.Base.Owner == submitter && len(s.Credentials) == 0 {
		s.Credentials = original.Controls.Credentials
	}
}
