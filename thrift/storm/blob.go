package storm

// SettableBlobMeta is what a blob's owner says of it.
type SettableBlobMeta struct {
	ACL               []AccessControl `thrift:"1,required"`
	ReplicationFactor int32           `thrift:"2,optional"`
}

// AccessControl grants access to a blob. Access is a mask of read (1), write (2) and admin (4).
type AccessControl struct {
	Type   AccessControlType `thrift:"1,required"`
	Name   string            `thrift:"2,optional"`
	Access int32             `thrift:"3,required"`
}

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
