package cluster

import (
	"slices"

	"github.com/gale/gale/internal/thrift/gale"
)

// Release is the part of a [Record] that an update changes.
type Release struct {
	CodeVersion int64 `thrift:"1,required"`
	// Blobs are as [Record.Blobs] lists them.
	Blobs              []gale.Blob `thrift:"2,required"`
	Platforms          []string    `thrift:"3,required"`
	MessageTimeoutSecs int32       `thrift:"4,required"`
	Needs              Needs       `thrift:"5,required"`
}

// Update is the state of a topology's last rolling update. The record holds the new release. A worker is
// identified by its first task, which it keeps when it moves to another slot.
type Update struct {
	// From is the release that the update replaces. Its blobs have keys of their own.
	From  Release          `thrift:"1,required"`
	Phase gale.UpdatePhase `thrift:"2,required"`
	// Back marks a rollback, which no failure halts.
	Back bool      `thrift:"3,required"`
	Pace gale.Pace `thrift:"4,required"`
	// Queue holds the workers to replace before a pause. If it is empty, that is all of them.
	Queue []int32 `thrift:"5,required"`
	// Switched lists the workers that are to run the new release. Watched lists those of them that have yet to prove
	// healthy.
	Switched []int32 `thrift:"6,required"`
	Watched  []int32 `thrift:"7,required"`
	Reason   string  `thrift:"8,optional"`
}

// UpdatePending reports whether the topology has an update that has not reached every worker.
func (r *Record) UpdatePending() bool { return r.Update != nil && r.Update.Phase != gale.UpdateDone }

// FirstTask returns the task by which an [Update] knows a worker.
func FirstTask(slot gale.Slot) int32 {
	if len(slot.Executors) == 0 {
		return 0
	}
	return slot.Executors[0].First
}

// CodeVersionOf returns the code version that the worker in a slot must run. During an update it differs between
// slots.
func (r *Record) CodeVersionOf(slot gale.Slot) int64 {
	if r.UpdatePending() && !slices.Contains(r.Update.Switched, FirstTask(slot)) {
		return r.Update.From.CodeVersion
	}
	return r.CodeVersion
}

// Release returns the topology's present release.
func (r Record) Release() Release {
	return Release{r.CodeVersion, r.Blobs(), r.Platforms, r.MessageTimeoutSecs, r.Needs}
}

// WithRelease returns the record with another release.
func (r Record) WithRelease(next Release) Record {
	r.CodeVersion, r.Platforms, r.MessageTimeoutSecs, r.Needs = next.CodeVersion, next.Platforms, next.MessageTimeoutSecs, next.Needs
	r.Jar, r.Code, r.Conf, r.Libraries = next.Blobs[0], next.Blobs[1], next.Blobs[2], next.Blobs[3:]
	r.Revisions++
	return r
}

// KeptBlobs returns the blobs that a rollback would need.
func (r Record) KeptBlobs() []gale.Blob {
	if r.Update == nil {
		return nil
	}
	return r.Update.From.Blobs
}
