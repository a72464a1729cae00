package replica

import (
	"context"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// jstormSource lets Storm's calls fetch blobs from a Nimbus of JStorm 2.2 or later.
type jstormSource struct{ thrift.Caller }

func (s jstormSource) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	switch method.Name {
	case storm.BeginBlobDownload.Name:
		method = jstorm.BeginBlobDownload.Signature
	case storm.GetBlobMeta.Name:
		meta, err := jstorm.GetBlobMeta.Call(ctx, s.Caller, *args.(*storm.KeyArgs))
		*result.(*storm.ReadableBlobMeta) = storm.ReadableBlobMeta{Version: meta.Version}
		return err
	}
	return s.Caller.Invoke(ctx, method, args, result)
}
