package nimbusclient

import (
	"context"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// ClusterConf returns Nimbus's configuration. The values are not checked, since a masked one may not be valid for its
// key.
func ClusterConf(ctx context.Context, nimbus thrift.Caller) (cfg conf.Config, _ error) {
	text, err := storm.GetNimbusConf.Call(ctx, nimbus, thrift.Void{})
	if err == nil {
		err = cfg.UnmarshalJSON([]byte(text))
	}
	return cfg, err
}
