package stormwire

import (
	"strings"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// JStormFamily starts the name of each runtime of JStorm.
const JStormFamily = "jstorm@"

// LibraryKey returns the key of the blob that holds a library of a JStorm topology.
func LibraryKey(topologyID, name string) string { return topologyID + "-lib-" + name }

// EncodeCode returns the content of the stormcode.ser of a topology with this configuration and runtime.
func EncodeCode(code storm.StormTopology, cfg conf.Config, runtime string) ([]byte, error) {
	if conf.IsJStorm(cfg) {
		return jstormwire.EncodeThrift(code, strings.TrimPrefix(jvm.Release(runtime), JStormFamily))
	}
	return Encode(code)
}
