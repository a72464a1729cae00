package workerlink

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// The roles of a topology's binary that need no supervisor.
const (
	// LocalEnv, if set, says that a LocalRun comes as JSON on descriptor 3. The
	// process runs the whole topology, until another value comes or that input ends.
	LocalEnv = "GALE_LOCAL"
	// ComponentEnv, if set, makes the process one shell component, which reads descriptor 4 and writes to descriptor
	// 3. Its value names the spout or bolt. If it is empty, the multilang handshake names the component.
	ComponentEnv = "GALE_COMPONENT"
)

// LocalRun is a topology that runs in one process.
type LocalRun struct {
	Name        string `json:"name"`
	ResourceDir string `json:"resourceDir"`
	// Conf overrides the program's own configuration.
	Conf conf.Config `json:"conf"`
	// Topology is what a process without Go code runs.
	Topology model.Topology `json:"topology"`
}
