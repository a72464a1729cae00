package auth

import (
	"context"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// readsEveryBlob reports whether a caller is an administrator, a supervisor or a Nimbus, which need every blob.
func (a Authorizer) readsEveryBlob(p identity) bool {
	return a.isAdmin(p) || a.isSupervisor(p) || a.isNimbus(p)
}

// PermitBlob returns an error unless a caller has one of the rights in mask on a user's blob. As in Storm, everyone has
// every right unless storm.blobstore.acl.validation.enabled is set.
func (a Authorizer) PermitBlob(ctx context.Context, c Caller, key string, acl []storm.AccessControl, mask int32) error {
	p := a.identify(ctx, c)
	if !conf.BlobACLValidation.Get(a.cfg) || a.isAdmin(p) || mask&storm.MayRead != 0 && a.readsEveryBlob(p) {
		return nil
	}
	for _, entry := range acl {
		if entry.Access&mask != 0 && (entry.Type == storm.OtherAccess || p.user != "" && entry.Name == p.user) {
			return nil
		}
	}
	verb := "read"
	if mask&storm.MayRead == 0 {
		verb = "change"
	}
	return notAuthorized(c, "%s the blob %.300q; see its ACL", verb, key)
}

// PermitCode returns an error unless a caller may download a topology's jar, code and configuration, which hold its
// secrets.
func (a Authorizer) PermitCode(ctx context.Context, c Caller, key string, find func() (TopologyACL, error)) error {
	p := a.identify(ctx, c)
	if (a.class == "" || a.class == whitelist || a.anonymous) && !conf.BlobACLValidation.Get(a.cfg) || a.readsEveryBlob(p) {
		return nil
	}
	t, err := find()
	if err != nil || p.isTopologyUser(t) {
		return err
	}
	return notAuthorized(c, "read the blob %.300q; see %s", key, conf.TopologyUsers.Name)
}
