package storm

import (
	"strconv"

	"github.com/gale/gale/internal/thrift"
)

// The methods of Nimbus that adjust running workers.
var (
	// SetLogConfig and GetLogConfig take a topology's id, though their argument is called Name.
	SetLogConfig                      = nimbusMethod[LogConfigArgs, thrift.Void]("setLogConfig")
	GetLogConfig                      = nimbusMethod[NameArgs, LogConfig]("getLogConfig")
	Debug                             = nimbusMethod[DebugArgs, thrift.Void]("debug", notAlive, unauthorized)
	SetWorkerProfiler                 = nimbusMethod[ProfilerArgs, thrift.Void]("setWorkerProfiler")
	GetComponentPendingProfileActions = nimbusMethod[PendingProfilesArgs, []ProfileRequest]("getComponentPendingProfileActions")
	UploadNewCredentials              = nimbusMethod[CredentialsArgs, thrift.Void]("uploadNewCredentials", notAlive, invalid, unauthorized)
)

// LogConfigArgs are the arguments of [SetLogConfig].
type LogConfigArgs struct {
	Name   string    `thrift:"1"`
	Config LogConfig `thrift:"2"`
}

// DebugArgs are the arguments of [Debug]. No Component means the whole topology.
type DebugArgs struct {
	Name               string  `thrift:"1"`
	Component          string  `thrift:"2"`
	Enable             bool    `thrift:"3"`
	SamplingPercentage float64 `thrift:"4"`
}

// ProfilerArgs are the arguments of [SetWorkerProfiler].
type ProfilerArgs struct {
	ID             string         `thrift:"1"`
	ProfileRequest ProfileRequest `thrift:"2"`
}

// PendingProfilesArgs are the arguments of [GetComponentPendingProfileActions].
type PendingProfilesArgs struct {
	ID          string        `thrift:"1"`
	ComponentID string        `thrift:"2"`
	Action      ProfileAction `thrift:"3"`
}

// CredentialsArgs are the arguments of [UploadNewCredentials].
type CredentialsArgs struct {
	Name  string      `thrift:"1"`
	Creds Credentials `thrift:"2"`
}

// LogConfig holds levels by logger. The root logger is called ROOT.
type LogConfig struct {
	NamedLoggerLevel map[string]LogLevel `thrift:"2,optional"`
}

// LogLevel is a logger's level, for a time or for good.
type LogLevel struct {
	Action                   LogLevelAction `thrift:"1,required"`
	TargetLogLevel           string         `thrift:"2,optional"`
	ResetLogLevelTimeoutSecs int32          `thrift:"3,optional"`
	// ResetLogLevelTimeoutEpoch is set by Nimbus, in Unix milliseconds.
	ResetLogLevelTimeoutEpoch int64  `thrift:"4,optional"`
	ResetLogLevel             string `thrift:"5,optional"`
}

// LogLevelAction says what a [SetLogConfig] does to one logger.
type LogLevelAction int32

// The actions on a logger.
const (
	KeepLevel LogLevelAction = iota + 1
	UpdateLevel
	RemoveLevel
)

// ProfileRequest asks something of one worker.
type ProfileRequest struct {
	// NodeInfo names the worker's host, not its supervisor.
	NodeInfo NodeInfo      `thrift:"1,required"`
	Action   ProfileAction `thrift:"2,required"`
	// TimeStamp is in Unix milliseconds. Storm's UI starts a profile with
	// a [StopProfile] whose time lies ahead.
	TimeStamp int64 `thrift:"3,optional"`
}

// ProfileAction is what a [ProfileRequest] asks.
type ProfileAction int32

// The actions on a worker.
const (
	StopProfile ProfileAction = iota
	StartProfile
	DumpProfile
	DumpHeap
	DumpStacks
	RestartWorker
)

// String returns Storm's name of the action.
func (a ProfileAction) String() string {
	if a < StopProfile || a > RestartWorker {
		return strconv.Itoa(int(a))
	}
	return [...]string{"JPROFILE_STOP", "JPROFILE_START", "JPROFILE_DUMP", "JMAP_DUMP", "JSTACK_DUMP", "JVM_RESTART"}[a]
}
