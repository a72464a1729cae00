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

// Update is a topology's last rolling update. The record holds the release that it leads to.
// A worker goes by its first task here, which it keeps when it moves.
type Update struct {
	// From is the release that it leaves. Its blobs have keys of their own.
	From  Release          `thrift:"1,required"`
	Phase gale.UpdatePhase `thrift:"2,required"`
	// Back marks a rollback, which no failure halts.
	Back bool      `thrift:"3,required"`
	Pace gale.Pace `thrift:"4,required"`
	// Queue holds the workers to replace before a pause. If it is empty, that is all of them.
	Queue []int32 `thrift:"5,required"`
	// Switched are those that run the new release, and Watched those of them that have yet to prove sound.
	Switched []int32 `thrift:"6,required"`
	Watched  []int32 `thrift:"7,required"`
	Reason   string  `thrift:"8,optional"`
}

// Pending reports whether there is an update that has not reached every worker.
func (u *Update) Pending() bool { return u != nil && u.Phase != gale.UpdateDone }

// FirstTask returns the task by which an [Update] knows a worker.
func FirstTask(slot gale.Slot) int32 {
	if len(slot.Executors) == 0 {
		return 0
	}
	return slot.Executors[0].First
}

// CodeVersionOf returns that of the release which the worker of a slot is to run.
func (r *Record) CodeVersionOf(slot gale.Slot) int64 {
	if r.Update.Pending() && !slices.Contains(r.Update.Switched, FirstTask(slot)) {
		return r.Update.From.CodeVersion
	}
	return r.CodeVersion
}

// Release returns the present one.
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

// KeptBlobs returns those that a rollback would need.
func (r Record) KeptBlobs() []gale.Blob {
	if r.Update == nil {
		return nil
	}
	return r.Update.From.Blobs
}
