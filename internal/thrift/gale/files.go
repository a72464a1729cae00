package gale

import "github.com/gale/gale/internal/thrift"

// The methods of the file store that Nimbus keeps and replicates, for checkpoints, savepoints and dead letters.
var (
	// WriteFile writes a file. It returns false if the write was exclusive and the file exists.
	WriteFile = thrift.NewMethod[WriteFileArgs, bool](service+"writeFile", unavailable)
	// ReadFile returns a file's content.
	ReadFile = thrift.NewMethod[FileArgs, FileContent](service+"readFile", unavailable)
	// ListFiles returns the entries of a subdirectory.
	ListFiles = thrift.NewMethod[FileArgs, []string](service+"listFiles", unavailable)
	// RemoveFile removes a file, or a subdirectory with its content.
	RemoveFile = thrift.NewMethod[FileArgs, thrift.Void](service+"removeFile", unavailable)
)

// MaxFileBytes is the size of the largest file that Nimbus keeps.
const MaxFileBytes = 60 << 20

// FileArgs name a file or a subdirectory within one of the store's directories.
type FileArgs struct {
	Directory string `thrift:"1,required"`
	Name      string `thrift:"2,required"`
}

// WriteFileArgs are the arguments of [WriteFile].
type WriteFileArgs struct {
	File FileArgs `thrift:"1,required"`
	// TopologyID is the id of the topology that writes.
	TopologyID string `thrift:"2,required"`
	// WriteID is random, and the same when a call is repeated.
	WriteID string `thrift:"3,required"`
	// Exclusive makes the write fail if the file exists. It also makes this write, and the earlier ones to the
	// directory, durable.
	Exclusive bool   `thrift:"4,required"`
	Data      []byte `thrift:"5,required"`
}

// FileContent is the result of [ReadFile].
type FileContent struct {
	Found bool   `thrift:"1,required"`
	Data  []byte `thrift:"2,optional"`
}
