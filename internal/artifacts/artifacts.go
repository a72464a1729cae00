// Package artifacts knows where workers' logs lie: in Storm's workers-artifacts layout.
package artifacts

import (
	"path/filepath"
	"strconv"

	"github.com/gale/gale/conf"
)

// The files in a worker's folder. Successive workers of a slot append to the same logs.
const (
	Stderr = "worker.log"
	Stdout = "worker.log.out"
	Pid    = "worker.pid"
)

// Dir returns the folder of a topology's worker on one port.
func Dir(cfg conf.Config, topologyID string, port int32) string {
	root := conf.WorkersArtifactsDir.Get(cfg)
	if !filepath.IsAbs(root) {
		root = filepath.Join(conf.StormLogDir.Get(cfg), root)
	}
	return filepath.Join(root, topologyID, strconv.Itoa(int(port)))
}
