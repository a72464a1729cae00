package auth

import (
	"reflect"
	"strings"
	"sync"
)

// methodsByPermission has those of Nimbus in both dialects, and those of a supervisor. One that concerns a
// topology has its name or its id as the first text of its arguments. The names of gale's own lack their prefix.
var methodsByPermission = []struct {
	permission Permission
	byID       bool
	methods    string
}{
	{Administer, false, `drain setHostInBlackList removeHostOutBlackList getStormRawConf getSupervisorConf getCopies`},
	{Replicate, false, `holdBlobs beginCopy sendSupervisorAssignments`},
	{Supervise, false, `awaitWork reportWorkers reportExit finishProfile reportProfile getSupervisorAssignments sendSupervisorWorkerHeartbeats
		processWorkerMetrics beginFileDownload`},
	// The folder's owner decides who may use a file.
	{Connect, false, `getLeader getVersion writeFile readFile listFiles removeFile`},
	// A download's session is a secret of the one who was let begin it.
	{ViewCluster, false, `getNimbusConf getClusterInfo getTopologySummaries getTopologySummary getTopologySummaryByName getTopologyId
		isTopologyNameAllowed getSupervisorPageInfo getSupervisorWorkers getSupervisorWorkersById getOwnerResourceSummaries
		getTopologyHistory getPlatforms getHosts getStorage listBlobs isRemoteBlobExists getBlobMeta getBlobReplication
		beginBlobDownload downloadBlobChunk downloadChunk finishFileDownload findLogs`},
	{Submit, false, `submitTopology submitTopologyWithOpts beginFileUpload beginLibUpload uploadChunk finishFileUpload
		beginCreateBlob beginUpdateBlob uploadBlobChunk finishBlobUpload cancelBlobUpload createStateInZookeeper
		setBlobMeta deleteBlob updateBlobReplication`},
	{ViewTopology, false, `getTopologyInfoByName getTopologyInfoByNameWithOpts getWorkers getHealth getUpdate getTopologyTasksToSupervisorIds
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

// RequestOf returns what a Thrift call needs. One that is not listed is for administrators.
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
	}
	return r, listed
}

// FirstStringArg returns the text that a call's arguments start with.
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
