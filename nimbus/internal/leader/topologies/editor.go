package topologies

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/term"
)

// Catalog is what the editor needs to know about blobs.
type Catalog interface {
	Lookup(key string) (gale.BlobEntry, bool)
	Lacks(gale.Blob) bool
}

// An Observer keeps state of its own for each topology. It is called with the write lock held, and before the
// registry changes, so its state exists by the time that a reader or a supervisor can see the topology.
type Observer interface {
	Published(*Topology)
	Removed(id string)
}

// The Editor changes the registry.
type Editor struct {
	*Registry
	Term    *term.Term
	Catalog Catalog
	Config  conf.Config
	// DefaultOwner runs the workers of a topology that has no owner.
	DefaultOwner string
	Observers    []Observer
}

// Publish makes next the current snapshot of its topology, and wakes the supervisors that it concerns. The caller
// holds the write lock, and has stored whatever of next is durable.
func (e *Editor) Publish(next Topology) {
	e.derive(&next)
	for _, observer := range e.Observers {
		observer.Published(&next)
	}
	e.replace(next.ID, &next)
}

// Remove drops a topology, so that its supervisors stop its workers. The caller holds the write lock.
func (e *Editor) Remove(id string) {
	for _, observer := range e.Observers {
		observer.Removed(id)
	}
	e.replace(id, nil)
}

// Modify takes the write lock, calls change with a copy of a topology, and publishes the copy unless change fails.
// change must store what it changes. It must replace maps and slices, since the copy shares them with readers.
func (e *Editor) Modify(ref Ref, change func(*Topology) error) error {
	return e.Term.Write(func() error {
		top, err := e.Find(ref)
		if err != nil {
			return err
		}
		next := *top
		if err = change(&next); err == nil {
			e.Publish(next)
		}
		return err
	})
}

func (e *Editor) derive(top *Topology) {
	top.Work = gale.TopologyWork{
		ID:          top.ID,
		Name:        top.Base.Name,
		Tasks:       top.Record.Tasks,
		Directive:   gale.Directive{Active: top.Base.Status == storm.Active, Assignment: top.Assignment.Assignment},
		Jar:         top.Record.Jar,
		Code:        top.Record.Code,
		Conf:        top.Record.Conf,
		Files:       slices.Clone(top.Record.Files),
		LogLevels:   top.Controls.LogLevels,
		Credentials: top.Controls.Credentials,
		Debug:       top.Base.ComponentDebug,
		Profiles:    top.Controls.Profiles,
		Savepoint:   top.savepointRequest(),
		Storage:     StorageOf(e.Config, top.Topology),
	}
	for i, file := range top.Work.Files {
		entry, _ := e.Catalog.Lookup(file.Blob.Key)
		top.Work.Files[i].Blob.Version = entry.Version
	}
	top.Work.Previous = top.previousCode(top.Work.Files)
	top.Work.Files = append(top.Work.Files, LibraryFiles(top.ID, top.Record.Libraries)...)
	top.Work.Owner = cmp.Or(top.Base.Owner, e.DefaultOwner)
	if jvm.IsHosted(top.Record.Runtime) {
		top.Work.Runtime = top.Record.Runtime
	} else if top.Record.Runtime != cluster.NativeRuntime {
		top.Work.Runtime, top.Work.StormVersions = top.Record.Runtime, map[string]int64{}
		for _, blob := range top.NeededBlobs() {
			if entry, _ := e.Catalog.Lookup(blob.Key); entry.StormVersion != 0 {
				top.Work.StormVersions[blob.Key] = entry.StormVersion
			}
		}
	}
	// Marshal fails only on unions and nil pointers in lists, and the work has neither.
	encoded, _ := thrift.Marshal(top.Work)
	digest := fnv.New64a()
	digest.Write(encoded)
	top.Digest = digest.Sum64()

	was := top.Broken
	top.Broken = e.missingBlob(top)
	if top.Broken != "" && top.Broken != was {
		e.Term.Log.Error("a topology's blob is missing", "topology", top.ID, "status", top.Broken)
	}

	top.Requested = top.Record.Needs.Of(model.Executors(top.Record.Tasks, top.Base.ComponentExecutors), top.Record.Tasks)
	top.NumExecutors, top.NumTasks, top.Assigned = 0, 0, map[string]float64{}
	for _, slot := range top.Assignment.Slots {
		for name, amount := range slot.Granted {
			top.Assigned[name] += amount
		}
		for _, executor := range slot.Executors {
			top.NumExecutors++
			top.NumTasks += executor.Last - executor.First + 1
		}
	}
}

// missingBlob returns the status of a topology that needs a blob which this Nimbus lacks, or else "".
func (e *Editor) missingBlob(top *Topology) string {
	for _, blob := range top.NeededBlobs() {
		if e.Catalog.Lacks(blob) {
			cure := "update the blob"
			if blobs.IsTopologyKey(blob.Key) {
				cure = "kill the topology and submit it again"
			}
			return fmt.Sprintf(cluster.Broken+"this Nimbus lacks the blob %s; start a Nimbus that has it, or %s", blob.Key, cure)
		}
	}
	return ""
}
