package nimbus

import (
	"context"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// authorize decides on every call on every port, before its handler runs.
func (d *daemon) authorize(ctx context.Context, method string, args any) error {
	request, _ := auth.RequestOf(method, args)
	if err := d.Auth.Permit(ctx, request, d.findTopology); err != nil {
		d.logRefusal(ctx, err)
		return err
	}
	err := d.authorizeBlob(ctx, method, auth.FirstStringArg(args))
	d.logRefusal(ctx, err)
	return err
}

func (d *daemon) logRefusal(ctx context.Context, err error) {
	if _, refused := err.(*storm.AuthorizationException); refused { //nolint:errorlint // An authorizer wraps none.
		d.Log.Warn("access denied", "peer", auth.CallerOf(ctx).From, "reason", err)
	}
}

func (d *daemon) findTopology(ctx context.Context, ref auth.TopologyRef) (auth.TopologyACL, error) {
	l, err := d.requireLeader(ctx)
	if err != nil {
		return auth.TopologyACL{}, err
	}
	return l.Access.Find(topologies.Ref(ref))
}

// authorizeBlob checks the ACL of the blob that a call names, if it names one.
func (d *daemon) authorizeBlob(ctx context.Context, method, key string) error {
	if !d.Auth.Restricts() && !conf.BlobACLValidation.Get(d.Policy.Conf) {
		return nil
	}
	caller := auth.CallerOf(ctx)
	var rights int32
	switch method {
	case gale.BeginCopy.Name, storm.BeginFileDownload.Name:
		// These two calls can read any blob, so they are reserved for daemons.
		return d.Auth.PermitCode(ctx, caller, key, func() (auth.TopologyACL, error) { return auth.TopologyACL{}, nil })
	case storm.BeginBlobDownload.Name:
		rights = storm.MayRead
	case storm.GetBlobMeta.Name, storm.GetBlobReplication.Name:
		rights = storm.MayRead | storm.MayWrite | storm.MayAdminister
	case storm.BeginUpdateBlob.Name, storm.DeleteBlob.Name:
		rights = storm.MayWrite
	case storm.SetBlobMeta.Name, storm.UpdateBlobReplication.Name:
		rights = storm.MayAdminister
	default:
		return nil
	}
	l, err := d.requireLeader(ctx)
	if err != nil {
		return err
	}
	return l.Access.PermitBlob(caller, key, rights)
}
