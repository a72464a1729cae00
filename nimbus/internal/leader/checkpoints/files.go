package checkpoints

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/filestore"
	"github.com/gale/gale/nimbus/internal/leader/access"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Files serves the file store to those who may use it. It holds users' data: checkpoints, savepoints and dead letters.
type Files struct {
	Config     conf.Config
	Auth       auth.Authorizer
	Access     *access.Control
	Topologies *topologies.Registry
	files      *filestore.Store
}

// NewFiles returns the service of the file store that storage has loaded.
func NewFiles(storage *Storage) *Files {
	return &Files{storage.Config, storage.Access.Auth, storage.Access, storage.Topologies.Registry, storage.files}
}

// Open returns the file store if the caller may read, list and remove the files of a directory. That is open to the
// directory's owner, to the owner's workers, and to those who may control the topology that writes it.
func (fl *Files) Open(ctx context.Context, name string) (*filestore.Store, error) {
	f, exists := fl.files.Stat(name)
	if !exists {
		return fl.files, nil
	}
	request := auth.Request{Method: "readFile, listFiles or removeFile", Permission: auth.ControlTopology, Ref: auth.TopologyRef{ID: f.TopologyID}}
	if own := auth.CallerOf(ctx).Topology; own != "" {
		if top, err := fl.Topologies.Find(topologies.Ref{ID: own}); own == f.TopologyID || err == nil && top.Base.Owner == f.Owner {
			request.Permission, request.Ref.ID = auth.RunTopology, own
		}
	}
	return fl.files, fl.Auth.Permit(ctx, request, fl.Access.FinderOr(f.Owner))
}

// Write answers [gale.WriteFile].
func (fl *Files) Write(ctx context.Context, args gale.WriteFileArgs) (bool, error) {
	owner, may := fl.mayWrite(args.TopologyID, args.File.Directory)
	if !may {
		return false, &storm.AuthorizationException{Msg: fmt.Sprintf("the topology %.300q is not authorized to write the folder %.300q", args.TopologyID, args.File.Directory)}
	}
	request := auth.Request{Method: "writeFile", Permission: auth.RunTopology, Ref: auth.TopologyRef{ID: args.TopologyID}}
	if err := fl.Auth.Permit(ctx, request, fl.Access.FinderOr(owner)); err != nil {
		return false, err
	}
	return fl.files.Write(args, owner)
}

// mayWrite reports whether a topology may write a directory, and returns its owner. A topology that has been killed
// may still write its final checkpoint.
func (fl *Files) mayWrite(topologyID, directory string) (owner string, may bool) {
	top, err := fl.Topologies.Find(topologies.Ref{ID: topologyID})
	if err != nil {
		f, exists := fl.files.Stat(directory)
		return f.Owner, exists && f.TopologyID == topologyID
	}
	storage := topologies.StorageOf(fl.Config, top.Topology)
	number, isSavepoint := strings.CutPrefix(directory, checkpoint.SavepointsDir+"/"+top.ID+"-")
	if _, err := strconv.ParseUint(number, 10, 63); isSavepoint && err == nil {
		return top.Base.Owner, true
	}
	return top.Base.Owner, directory != "" && (directory == storage.Lineage || checkpoint.NimbusScheme+directory == storage.DeadLetters)
}
