package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods by which Nimbuses copy blobs among themselves.
var (
	// HoldBlobs tells a standby which blobs it must have. The standby fetches those that it lacks, and deletes any
	// others.
	HoldBlobs = thrift.NewMethod[HoldBlobsArgs, HoldBlobsResult](service + "holdBlobs")
	// BeginCopy starts the download of one version of a blob from any Nimbus. The chunks are fetched with
	// downloadBlobChunk.
	BeginCopy = thrift.NewMethod[Blob, storm.BeginDownloadResult](service+"beginCopy", (*storm.KeyNotFoundException)(nil))
)

// BlobEntry describes a published blob.
type BlobEntry struct {
	Blob `thrift:"1,required"`
	// Sequence rises with each update.
	Sequence int32                  `thrift:"2,required"`
	Meta     storm.SettableBlobMeta `thrift:"3,required"`
	// WrittenSecs is the Unix time of its last update.
	WrittenSecs int64 `thrift:"4,required"`
	// StormVersion is the version that Storm gave this content, if that is not its checksum.
	StormVersion int64 `thrift:"30,optional"`
}

// HoldBlobsArgs are the arguments of [HoldBlobs].
type HoldBlobsArgs struct {
	// Cluster is the identity of the stored state, and Leader the caller's host:port.
	Cluster string      `thrift:"1,required"`
	Leader  string      `thrift:"2,required"`
	Entries []BlobEntry `thrift:"3,required"`
	// Staged lists the blobs that will be published once they have enough copies.
	Staged []Blob `thrift:"4,required"`
	// Files lists the contents of Nimbus's file store. Storm's tools do not see them.
	Files []Blob `thrift:"5,optional"`
}

// HoldBlobsResult is the result of [HoldBlobs].
type HoldBlobsResult struct {
	Missing []Blob `thrift:"1,required"`
	// Unfinished says that the standby has not tried all of Missing yet, and wants another call.
	Unfinished bool `thrift:"2,required"`
}
