package leader

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/transport"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// Access returns who may use a topology. If its configuration is lost, that is the owner alone.
func (t *Term) Access(ref Ref) (auth.Topology, error) {
	top, err := t.find(ref)
	if err != nil {
		return auth.Topology{}, err
	}
	return t.accessOf(top), nil
}

func (t *Term) accessOf(top *topology) auth.Topology {
	cfg, _ := t.storedConf(top.Record)
	return auth.Topology{Owner: top.Base.Owner, Conf: cfg}
}

// PermitBlob says whether a caller has one of these rights on a blob, which must exist.
func (t *Term) PermitBlob(caller auth.Caller, key string, rights int32) error {
	entry, err := t.Blob(key)
	if err != nil {
		return err
	}
	if !blobs.IsTopologyKey(key) {
		return t.Auth.PermitBlob(t.ctx, caller, key, entry.Meta.ACL, rights)
	}
	return t.Auth.PermitCode(t.ctx, caller, key, func() (auth.Topology, error) {
		for _, top := range t.all() {
			for _, own := range entriesOf(top.Topology) {
				if own.Key == key {
					return t.Access(Ref{ID: top.ID})
				}
			}
		}
		return auth.Topology{}, nil
	})
}

// ownerOf returns the owner of what a caller submits, or "" if the submission may name one.
func (t *Term) ownerOf(caller auth.Caller) (string, error) {
	switch user := t.Auth.User(caller); {
	case user != "":
		return user, nil
	case caller.Principal != "":
		return "", &storm.AuthorizationException{Msg: fmt.Sprintf("%.200q has no local name to own a topology; see %s", caller.Principal, conf.PrincipalToLocal.Name)}
	case conf.RunWorkerAsUser.Get(t.Policy.Conf):
		return "", &storm.AuthorizationException{Msg: fmt.Sprintf("%s is set, so only one who has logged in may submit; see %s", conf.RunWorkerAsUser.Name, conf.ThriftTransport.Name)}
	case t.Policy.Logins:
		return t.Policy.User, nil
	}
	return "", nil
}

// permitFiles keeps a caller from reading, through its workers, a blob that it may not.
func (t *Term) permitFiles(caller auth.Caller, s *admission.Submission) error {
	for _, file := range s.Record.Files {
		if err := t.PermitBlob(caller, file.Blob.Key, storm.MayRead); err != nil {
			return err
		}
	}
	return nil
}

// lendCredentials gives a replay those of its original, if their owner asks for it. Where callers
// log in, that is told by the login alone: not by the submission, and not by being one of topology.users.
func (t *Term) lendCredentials(caller auth.Caller, s *admission.Submission) {
	asker := s.Base.Owner
	if t.Policy.Logins {
		asker = t.Auth.User(caller)
	}
	original, err := t.find(Ref{ID: conf.ReplayOf.Get(s.Conf)})
	if err == nil && asker != "" && original.Base.Owner == asker && s.Base.Owner == asker && len(s.Credentials) == 0 {
		s.Credentials = original.controls.Credentials
	}
}

// renewTokens needs writing, and a topology that is not published yet. It reports whether the credentials are to be stored.
func (t *Term) renewTokens(top *topology) (bool, error) {
	if !transport.Wanted(t.Policy.Conf) {
		return false, nil
	}
	life := conf.WorkerTokenHours.Duration(t.Policy.Conf)
	renewed, err := t.State.Credentials.RenewTokens(t.ctx, top.ID, cmp.Or(top.Base.Owner, t.Policy.User), top.controls.Credentials, time.Now(), life)
	if err != nil || maps.Equal(renewed, top.controls.Credentials) {
		return false, err
	}
	top.controls.Credentials = renewed
	return true, nil
}

// keepTokensFresh needs writing.
func (t *Term) keepTokensFresh() {
	for _, top := range t.all() {
		next := *top
		renewed, err := t.renewTokens(&next)
		if renewed {
			err = t.State.Credentials.Put(t.ctx, next.ID, next.controls.Credentials)
		}
		t.warn("cannot renew the workers' tokens", t.wrote(err), "topology", top.ID)
		if renewed && err == nil {
			t.publish(next)
		}
	}
}

// admitWorkers lets a topology's stock workers at its nodes in ZooKeeper. It needs writing.
func (t *Term) admitWorkers(id string, cfg conf.Config) error {
	if payload := conf.ZooKeeperTopologyPayload.Get(cfg); payload != "" && store.HasACLs(t.Policy.Conf) {
		return t.State.Credentials.GrantWorkerAccess(t.ctx, id, payload)
	}
	return nil
}

// checkACLs looks after the nodes that Storm has made, or gale before it logged in to ZooKeeper.
func (t *Term) checkACLs() {
	if !store.HasACLs(t.Policy.Conf) {
		return
	}
	for _, listed := range t.all() {
		t.exclusively(func() {
			if top, err := t.find(Ref{ID: listed.ID}); err == nil {
				cfg, _ := t.storedConf(top.Record)
				if conf.ZooKeeperTopologyPayload.Get(cfg) == "" && top.work.Runtime != "" {
					t.Log.Error("its stock workers cannot log in to ZooKeeper; submit it again", "topology", top.ID)
				}
				_ = t.wrote(t.admitWorkers(top.ID, cfg))
			}
		})
	}
	if !conf.ZooKeeperCheckACLs.Get(t.Policy.Conf) {
		return
	}
	fix := conf.ZooKeeperFixACLs.Get(t.Policy.Conf)
	wrong, err := t.State.Credentials.CheckACLs(t.ctx, fix)
	t.warn("cannot check the ACLs of all nodes", err)
	if len(wrong) > 0 {
		t.Log.Warn("nodes in ZooKeeper had a wrong ACL", "count", len(wrong), "first", wrong[0], "corrected", fix)
	}
}
