package jstormwire

import (
	"maps"
	"slices"

	"github.com/gale/gale/internal/java/javaser"
)

// A Node is the content of one of JStorm's nodes. [Decode] reads each of them.
// The names of fields are JStorm's, with its spelling.
type Node interface{ java() any }

// Encode returns a node's data.
func Encode(n Node) ([]byte, error) { return javaser.Encode(n.java()) }

// These are the prefixes of class names and of the descriptors of Java fields.
const (
	jstorm  = "com.alibaba.jstorm."
	text    = "Ljava/lang/String; "
	integer = "Ljava/lang/Integer; "
	aMap    = "Ljava/util/Map; "
	aSet    = "Ljava/util/Set; "
	status  = "Lcom/alibaba/jstorm/cluster/StormStatus; "
)

type fields = map[string]any

func instance(class string, uid int64, values fields, declared ...string) javaser.Instance {
	return javaser.Instance{Type: &javaser.Type{Name: jstorm + class, SerialVersionUID: uid, Fields: declared}, Fields: values}
}

func listOf[T any](items []T, java func(T) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = java(item)
	}
	return list
}

func mapOf[K int32 | string, V any](m map[K]V, java func(V) any) (entries javaser.HashMap) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, [2]any{key, java(m[key])})
	}
	return entries
}

func itself[T any](v T) any { return v }

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// Base is a topology's status.
type Base struct {
	StormName     string
	LanchTimeSecs int32
	Status        Status
	EnableMonitor bool
}

func (b Base) java() any {
	return instance("cluster.StormBase", -3013095336395395213,
		fields{"stormName": b.StormName, "lanchTimeSecs": b.LanchTimeSecs, "status": b.Status.java(), "enableMonitor": b.EnableMonitor},
		text+"stormName", "I lanchTimeSecs", status+"status", "Z enableMonitor", text+"group")
}

// Status has the type active, inactive, rebalancing or killed. JStorm 2.4 adds upgrading and rollback.
type Status struct {
	Type                    string
	KillTimeSecs, DelaySecs int32
	OldStatus               *Status
}

func (s Status) java() any {
	var old any
	if s.OldStatus != nil {
		old = s.OldStatus.java()
	}
	return instance("cluster.StormStatus", -2276901070967900100, fields{
		"type": javaser.Constant{Class: jstorm + "daemon.nimbus.StatusType", Name: s.Type}, "killTimeSecs": s.KillTimeSecs,
		"delaySecs": s.DelaySecs, "oldStatus": old,
	}, "Lcom/alibaba/jstorm/daemon/nimbus/StatusType; type", "I killTimeSecs", "I delaySecs", status+"oldStatus")
}

// Assignment is a topology's placement.
type Assignment struct {
	MasterCodeDir     string
	NodeHost          map[string]string
	TaskStartTimeSecs map[int32]int32
	Workers           []Worker
	TimeStamp         int64
}

func (a Assignment) java() any {
	return instance("schedule.Assignment", 6087667851333314069, fields{
		"masterCodeDir": a.MasterCodeDir, "nodeHost": mapOf(a.NodeHost, itself), "taskStartTimeSecs": mapOf(a.TaskStartTimeSecs, itself),
		"workers": javaser.HashSet(listOf(a.Workers, Worker.java)), "timeStamp": a.TimeStamp,
		"type": javaser.Constant{Class: jstorm + "schedule.Assignment$AssignmentType", Name: "Assign"},
	}, text+"masterCodeDir", aMap+"nodeHost", aMap+"taskStartTimeSecs", aSet+"workers", "J timeStamp",
		"Lcom/alibaba/jstorm/schedule/Assignment$AssignmentType; type")
}

// Worker is one slot of an assignment.
type Worker struct {
	NodeID, Hostname string
	Port             int32
	MemSize          int64
	Tasks            []int32
	JVM              string
}

func (w Worker) java() any {
	slot := instance("schedule.default_assign.ResourceWorkerSlot", 9138386287559932411, fields{
		"nodeId": w.NodeID, "port": w.Port, "hostname": w.Hostname, "memSize": w.MemSize, "cpu": int32(1),
		"tasks": javaser.HashSet(listOf(w.Tasks, itself)), "jvm": orNull(w.JVM),
	}, text+"hostname", "J memSize", "I cpu", aSet+"tasks", text+"jvm")
	slot.Type.Super = &javaser.Type{Name: "backtype.storm.scheduler.WorkerSlot", SerialVersionUID: -4451854497340313268, Fields: []string{text + "nodeId", "I port"}}
	return slot
}

// Backup is the last placement of a topology's name. It outlives the topology.
type Backup struct {
	ComponentTasks map[string][]int32
	Assignment     Assignment
}

func (b Backup) java() any {
	tasks := mapOf(b.ComponentTasks, func(ids []int32) any { return listOf(ids, itself) })
	return instance("schedule.AssignmentBak", 7633746649144483965, fields{"componentTasks": tasks, "assignment": b.Assignment.java()},
		aMap+"componentTasks", "Lcom/alibaba/jstorm/schedule/Assignment; assignment")
}

// Supervisor is what a live supervisor announces about itself. JStorm 2.1 has neither Version nor SupervisorConf.
type Supervisor struct {
	HostName, SupervisorID string
	TimeSecs, UptimeSecs   int32
	WorkerPorts            []int32
	Version                string
	SupervisorConf         map[string]any
}

func (s Supervisor) java() any {
	return instance("daemon.supervisor.SupervisorInfo", -8384417078907518922, fields{
		"hostName": s.HostName, "supervisorId": s.SupervisorID, "timeSecs": s.TimeSecs, "uptimeSecs": s.UptimeSecs, "port": int32(0),
		"workerPorts": javaser.HashSet(listOf(s.WorkerPorts, itself)), "version": s.Version, "supervisorConf": s.SupervisorConf,
	}, text+"hostName", text+"supervisorId", integer+"timeSecs", integer+"uptimeSecs", integer+"port", aSet+"workerPorts", text+"version", aMap+"supervisorConf")
}

// Tasks gives the component of each task.
type Tasks map[int32]Task

// Task has the type spout or bolt.
type Task struct{ ComponentID, ComponentType string }

func (t Tasks) java() any {
	return mapOf(t, func(task Task) any {
		return instance("task.TaskInfo", 5625165079055837777, fields{"componentId": task.ComponentID, "componentType": task.ComponentType},
			text+"componentId", text+"componentType")
	})
}

// TaskError is one error of a task. It counts as recent for DurationSecs.
type TaskError struct {
	Error, Level                string
	Code, TimSecs, DurationSecs int32
}

func (e TaskError) java() any {
	return instance("task.error.TaskError", 5028789764629555542,
		fields{"error": e.Error, "level": e.Level, "code": e.Code, "timSecs": e.TimSecs, "durationSecs": e.DurationSecs},
		text+"error", text+"level", "I code", "I timSecs", "I durationSecs")
}

// LastErrors maps a duration in seconds to the time, as text, of the topology's last error that counts as recent
// for so long.
type LastErrors map[int32]string

func (l LastErrors) java() any { return mapOf(l, itself) }

// Blacklist lists hosts.
type Blacklist []string

func (b Blacklist) java() any { return listOf(b, itself) }
