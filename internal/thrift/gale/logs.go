package gale

import (
	"net"
	"strconv"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// FindLogs returns the topologies, running or killed, that have this name or id and whose logs the
// caller may read. The newest comes first. With an empty name it returns all, without their workers.
var FindLogs = thrift.NewMethod[storm.NameArgs, []TopologyLogs](service+"findLogs", unavailable, (*storm.AuthorizationException)(nil))

// TopologyLogs says where the logs of one submitted topology are, and who may read them.
type TopologyLogs struct {
	ID   string `thrift:"1,required" json:"id"`
	Name string `thrift:"2,required" json:"name"`
	// EndedSecs is the Unix time at which the topology was removed, or 0 while it runs.
	EndedSecs int64    `thrift:"3,required" json:"endedSecs"`
	Users     []string `thrift:"4,required" json:"-"`
	Groups    []string `thrift:"5,required" json:"-"`
	// Workers lists the present workers first, and then the former ones.
	Workers []LogSource `thrift:"6,required" json:"workers,omitempty"`
	// Complete says that Workers lists every worker that the topology has had.
	Complete bool `thrift:"7,required" json:"-"`
}

// LogSource is a slot in which a topology has or had a worker.
type LogSource struct {
	Host string `thrift:"1,required" json:"host"`
	Port int32  `thrift:"2,required" json:"port"`
	// Former says that the topology has left the slot.
	Former bool `thrift:"3,required" json:"former"`
	// Recent says that the topology left the slot so recently that the worker may still be writing.
	Recent bool `thrift:"4,required" json:"-"`
}

// Address returns host:port.
func (s LogSource) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))) }
