package workerlink

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

// The supervisor's methods. Their names carry the contract's version.
var (
	report         = thrift.NewMethod[Report, thrift.Void]("gale.worker.v1.report")
	awaitDirective = thrift.NewMethod[awaitArgs, awaitResult]("gale.worker.v1.awaitDirective")
)

// Report is a worker's heartbeat.
type Report struct {
	WorkerID string           `thrift:"1,required"`
	Stats    gale.WorkerStats `thrift:"2,required"`
	Errors   []gale.TaskError `thrift:"3,required"`
	// Profiled lists the requests in Controls.Profiles that the worker has carried out.
	Profiled []Profile `thrift:"4,optional"`
}

// awaitArgs say which directive and controls the worker has.
type awaitArgs struct {
	WorkerID string `thrift:"1,required"`
	Epoch    int64  `thrift:"2,required"`
	Active   bool   `thrift:"3,required"`
	// Controls is the digest of the worker's controls.
	Controls int64 `thrift:"4,required"`
}

type awaitResult struct {
	Directive *gale.Directive `thrift:"1,optional"`
	Controls  *Controls       `thrift:"2,optional"`
}

// ReadSpec reads the file that SpecEnv names.
func ReadSpec(path string) (*Spec, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	spec := new(Spec)
	err = json.Unmarshal(data, spec)
	// A spec of another version may not decode, and then the version is the better explanation.
	if _, ok := Versions.Negotiate(spec.Versions); !ok && (err == nil || spec.Min != 0) {
		return nil, fmt.Errorf("%s has version %s, and this program knows %s; build it with the cluster's version of gale",
			path, spec.Range(), Versions.Range())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return spec, nil
}

// maxSocketPath is what a socket's address holds on macOS. Linux has four bytes more.
const maxSocketPath = 103

// socketAddress returns a name for path that fits an address, until release is called.
func socketAddress(path string) (address string, release func(), err error) {
	if len(path) <= maxSocketPath {
		return path, func() {}, nil
	}
	if runtime.GOOS != "linux" {
		return "", nil, fmt.Errorf("the socket path %s is longer than %d bytes; choose a shorter storm.local.dir", path, maxSocketPath)
	}
	// A worker that runs as another user may pass through the directory, but not read it.
	const pathOnly = 0x200000 // O_PATH, which only Linux defines
	dir, err := os.OpenFile(filepath.Dir(path), pathOnly, 0)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)), func() { _ = dir.Close() }, nil
}
