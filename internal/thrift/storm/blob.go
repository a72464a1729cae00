package storm

import "github.com/gale/gale/internal/thrift"

// The methods of Nimbus's blob store. A transfer is named by the session that began it.
var (
	BeginCreateBlob        = nimbusMethod[BlobMetaArgs, string]("beginCreateBlob", unauthorized, keyExists)
	BeginUpdateBlob        = nimbusMethod[KeyArgs, string]("beginUpdateBlob", unauthorized, keyNotFound)
	UploadBlobChunk        = nimbusMethod[BlobChunkArgs, thrift.Void]("uploadBlobChunk", unauthorized)
	FinishBlobUpload       = nimbusMethod[SessionArgs, thrift.Void]("finishBlobUpload", unauthorized)
	CancelBlobUpload       = nimbusMethod[SessionArgs, thrift.Void]("cancelBlobUpload", unauthorized)
	CreateStateInZookeeper = nimbusMethod[KeyArgs, thrift.Void]("createStateInZookeeper")
	BeginBlobDownload      = nimbusMethod[KeyArgs, BeginDownloadResult]("beginBlobDownload", unauthorized, keyNotFound)
	DownloadBlobChunk      = nimbusMethod[SessionArgs, []byte]("downloadBlobChunk", unauthorized)
	GetBlobMeta            = nimbusMethod[KeyArgs, ReadableBlobMeta]("getBlobMeta", unauthorized, keyNotFound)
	SetBlobMeta            = nimbusMethod[BlobMetaArgs, thrift.Void]("setBlobMeta", unauthorized, keyNotFound)
	DeleteBlob             = nimbusMethod[KeyArgs, thrift.Void]("deleteBlob", unauthorized, keyNotFound, illegalState)
	// ListBlobs starts with an empty session, and ends with an empty page.
	ListBlobs             = nimbusMethod[SessionArgs, ListBlobsResult]("listBlobs")
	GetBlobReplication    = nimbusMethod[KeyArgs, int32]("getBlobReplication", unauthorized, keyNotFound)
	UpdateBlobReplication = nimbusMethod[ReplicationArgs, int32]("updateBlobReplication", unauthorized, keyNotFound)
	IsRemoteBlobExists    = nimbusMethod[BlobKeyArgs, bool]("isRemoteBlobExists", unauthorized)
)

// KeyArgs name a blob.
type KeyArgs struct {
	Key string `thrift:"1"`
}

// BlobKeyArgs are the arguments of [IsRemoteBlobExists].
type BlobKeyArgs struct {
	BlobKey string `thrift:"1"`
}

// SessionArgs name a transfer or a listing.
type SessionArgs struct {
	Session string `thrift:"1"`
}

// BlobMetaArgs give a blob its settings.
type BlobMetaArgs struct {
	Key  string           `thrift:"1"`
	Meta SettableBlobMeta `thrift:"2"`
}

// BlobChunkArgs are the arguments of [UploadBlobChunk].
type BlobChunkArgs struct {
	Session string `thrift:"1"`
	Chunk   []byte `thrift:"2"`
}

// ReplicationArgs are the arguments of [UpdateBlobReplication].
type ReplicationArgs struct {
	Key         string `thrift:"1"`
	Replication int32  `thrift:"2"`
}

// ListBlobsResult is one page of keys.
type ListBlobsResult struct {
	Keys    []string `thrift:"1,required"`
	Session string   `thrift:"2,required"`
}

// ReadableBlobMeta describes a blob. Version changes with its content.
type ReadableBlobMeta struct {
	Settable SettableBlobMeta `thrift:"1,required"`
	Version  int64            `thrift:"2,required"`
}

// SettableBlobMeta is what a blob's owner says of it.
type SettableBlobMeta struct {
	ACL               []AccessControl `thrift:"1,required"`
	ReplicationFactor int32           `thrift:"2,optional"`
}

// AccessControl grants access to a blob.
type AccessControl struct {
	Type   AccessControlType `thrift:"1,required"`
	Name   string            `thrift:"2,optional"`
	Access int32             `thrift:"3,required"`
}

// The bits of [AccessControl.Access].
const (
	MayRead int32 = 1 << iota
	MayWrite
	MayAdminister
)

// AccessControlType says whom an [AccessControl] is for.
type AccessControlType int32

// The subjects of access control.
const (
	OtherAccess AccessControlType = 1
	UserAccess  AccessControlType = 2
)

// BeginDownloadResult opens a download.
type BeginDownloadResult struct {
	Version  int64  `thrift:"1,required"`
	Session  string `thrift:"2,required"`
	DataSize *int64 `thrift:"3,optional"`
}
