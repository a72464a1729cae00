package leader

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/filestore"
)

// Folders returns the store, if the caller may use a folder in it. It holds users' data,
// so that is for its owner, the owner's workers, and those who may control the topology that writes it.
func (t *Term) Folders(ctx context.Context, name string) (*filestore.Store, error) {
	f, exists := t.folders.Stat(name)
	if !exists {
		return t.folders, nil
	}
	request := auth.Request{Method: "readFile, listFiles or removeFile", Need: auth.Control, Ref: auth.Ref{ID: f.TopologyID}}
	if own := auth.CallerOf(ctx).Topology; own != "" {
		if top, err := t.find(Ref{ID: own}); own == f.TopologyID || err == nil && top.Base.Owner == f.Owner {
			request.Need, request.Ref.ID = auth.Work, own
		}
	}
	return t.folders, t.Auth.Permit(ctx, request, t.accessOr(f.Owner))
}

// accessOr finds who may use a topology, which is the owner alone once it has been killed.
func (t *Term) accessOr(owner string) auth.Finder {
	return func(_ context.Context, ref auth.Ref) (auth.Topology, error) {
		if access, err := t.Access(Ref(ref)); err == nil {
			return access, nil
		}
		return auth.Topology{Owner: owner}, nil
	}
}

// WriteFile answers [gale.WriteFile].
func (t *Term) WriteFile(ctx context.Context, args gale.WriteFileArgs) (bool, error) {
	owner, may := t.mayWrite(args.TopologyID, args.File.Folder)
	if !may {
		return false, &storm.AuthorizationException{Msg: fmt.Sprintf("the topology %.300q is not authorized to write the folder %.300q", args.TopologyID, args.File.Folder)}
	}
	request := auth.Request{Method: "writeFile", Need: auth.Work, Ref: auth.Ref{ID: args.TopologyID}}
	if err := t.Auth.Permit(ctx, request, t.accessOr(owner)); err != nil {
		return false, err
	}
	return t.folders.Write(args, owner)
}

// mayWrite also returns the topology's owner. One that was killed may still write its final checkpoint.
func (t *Term) mayWrite(topologyID, folder string) (owner string, may bool) {
	top, err := t.find(Ref{ID: topologyID})
	if err != nil {
		f, exists := t.folders.Stat(folder)
		return f.Owner, exists && f.TopologyID == topologyID
	}
	storage := t.storageOf(top.Topology)
	number, isSavepoint := strings.CutPrefix(folder, checkpoint.SavepointsDir+"/"+top.ID+"-")
	if _, err := strconv.ParseUint(number, 10, 63); isSavepoint && err == nil {
		return top.Base.Owner, true
	}
	return top.Base.Owner, folder != "" && (folder == storage.Lineage || checkpoint.NimbusScheme+folder == storage.DeadLetters)
}
