package auth

import (
	"reflect"
	"strings"
	"sync"
)

// methodsByPermission lists the methods of Nimbus, in both dialects, and of a supervisor. A method that concerns a
// topology has the topology's name, or with byID its id, as its first string argument. gale's own methods are listed
// without their prefix.
var methodsByPermission = []struct {
	permission Permission
	byID       bool
	methods    string
}{
	{Administer, false, `drain setHostInBlackList removeHostOutBlackList getStormRawConf getSupervisorConf getCopies`},
	{Replicate, false, `holdBlobs beginCopy sendSupervisorAssignments`},
	{Supervise, false, `awaitWork reportWorkers reportExit finishProfile reportProfile getSupervisorAssignments sendSupervisorWorkerHeartbeats
		processWorkerMetrics beginFileDownload`},
	// The file methods have a further check, against the owner of the directory.
	{Connect, false, `getLeader getVersion writeFile readFile listFiles removeFile`},
	// The chunks of a download need no more, since only the caller who was allowed to begin it knows its session id.
	{ViewCluster, false, `getNimbusConf getClusterInfo getTopologySummaries getTopologySummary getTopologySummaryByName getTopologyId
		isTopologyNameAllowed getSupervisorPageInfo getSupervisorWorkers getSupervisorWorkersById getOwnerResourceSummaries
		getTopologyHistory getPlatforms getHosts getStorage listBlobs isRemoteBlobExists getBlobMeta getBlobReplication
		beginBlobDownload downloadBlobChunk downloadChunk finishFileDownload findLogs`},
	{Submit, false, `submitTopology submitTopologyWithOpts beginFileUpload beginLibUpload uploadChunk finishFileUpload
		beginCreateBlob beginUpdateBlob uploadBlobChunk finishBlobUpload cancelBlobUpload createStateInZookeeper
		setBlobMeta deleteBlob updateBlobReplication`},
	{ViewTopology, false, `getTopologyInfoByName getTopologyInfoByNameWithOpts getWorkers getHealth getRuntime getUpdate getTopologyTasksToSupervisorIds
		getTopologyWorkersToSupervisorIds`},
	{ViewTopology, true, `getTopologyInfo getTopologyInfoWithOpts getTopologyConf getTopology getUserTopology getTopologyPageInfo
		getComponentPageInfo getComponentPendingProfileActions getLogConfig getTopologyMetric getTopologyMetrics
		getSummarizedTopologyMetrics getMetrics getTaskMetrics getTaskAndStreamMetrics getNettyMetrics getNettyMetricsByHost
		getNettyMetricSizeByHost getPagingNettyMetrics getProfiles`},
	{ControlTopology, false, `killTopology killTopologyWithOpts activate deactivate rebalance debug uploadNewCredentials setRuntime
		requestSavepoint finishSavepoint cancelSavepoint beginUpdate resumeUpdate rollBack restart metricMonitor updateTopology grayUpgrade completeUpgrade
		rollbackTopology`},
	{ControlTopology, true, `setLogConfig setWorkerProfiler`},
	{RunTopology, true, `sendSupervisorWorkerHeartbeat getLocalAssignmentForStorm updateTaskHeartbeat notifyThisTopologyTasksIsDead
		registerMetrics uploadTopologyMetrics deleteMetricMeta`},
}

var rowOfMethod = sync.OnceValue(func() map[string]int {
	rows := map[string]int{}
	for i, row := range methodsByPermission {
		for method := range strings.FieldsSeq(row.methods) {
			rows[method] = i
		}
	}
	return rows
})

// RequestOf returns the permission that a Thrift call needs, and the topology that it concerns. A method that is not
// listed needs [Administer].
func RequestOf(method string, args any) (r Request, listed bool) {
	r.Method = method[strings.LastIndex(method, ".")+1:]
	at, listed := rowOfMethod()[r.Method]
	row := methodsByPermission[at]
	r.Permission = row.permission
	switch {
	case row.byID:
		r.Ref.ID = FirstStringArg(args)
	case row.permission >= ViewTopology:
		r.Ref.Name = FirstStringArg(args)
	case strings.HasPrefix(r.Method, "submitTopology") || r.Method == "isTopologyNameAllowed":
		r.NewName = FirstStringArg(args)
	}
	return r, listed
}

// FirstStringArg returns the first field of a call's arguments, looking into nested structs, or "" if that is not a
// string.
func FirstStringArg(args any) string {
	v := reflect.Indirect(reflect.ValueOf(args))
	for v.Kind() == reflect.Struct && v.NumField() > 0 {
		v = v.Field(0)
	}
	if v.Kind() != reflect.String {
		return ""
	}
	return v.String()
}
