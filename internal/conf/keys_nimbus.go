package conf

import (
	"errors"
	"fmt"
)

// Keys of Nimbus.
var (
	// NimbusMaxBufferSize is the size in bytes of the largest request.
	NimbusMaxBufferSize = key("nimbus.thrift.max_buffer_size", 1<<20, atLeast(1<<10))
	// NimbusTaskTimeoutSecs is the silence after which a worker's executors move.
	NimbusTaskTimeoutSecs = seconds(key("nimbus.task.timeout.secs", 30, atLeast(1)))
	// NimbusTaskLaunchSecs is the time in which a new worker must first be heard of.
	NimbusTaskLaunchSecs = seconds(key("nimbus.task.launch.secs", 120, atLeast(1)))
	// NimbusMonitorFreqSecs is the time between rounds that catch missed events and clean up.
	NimbusMonitorFreqSecs = seconds(key("nimbus.monitor.freq.secs", 10, atLeast(1)))
	// NimbusFileCopyExpirationSecs is the idle time after which an upload or download is dropped.
	NimbusFileCopyExpirationSecs = seconds(key("nimbus.file.copy.expiration.secs", 600, atLeast(1)))
	// NimbusInboxJarExpirationSecs is how long an uploaded jar can be submitted.
	NimbusInboxJarExpirationSecs = seconds(key("nimbus.inbox.jar.expiration.secs", 3600, atLeast(1)))
	// NimbusMaxUploadMB is the size of the largest jar or blob, in MiB.
	NimbusMaxUploadMB = key("gale.nimbus.max.upload.mb", 2048, atLeast(1))
	// NimbusSlotsPerTopology caps a topology's workers.
	NimbusSlotsPerTopology = optionalKey("nimbus.slots.perTopology", atLeast(1))
	// NimbusExecutorsPerTopology caps a topology's executors.
	NimbusExecutorsPerTopology = optionalKey("nimbus.executors.perTopology", atLeast(1))
	// BlobstoreDir is the directory that holds blobs/. Unset, it is storm.local.dir.
	BlobstoreDir = optionalKey("blobstore.dir", text)
)

// Keys of a topology that Nimbus reads.
var (
	// TopologySubmitterUser is the topology's owner. Unset, it is the user who runs Nimbus.
	TopologySubmitterUser = optionalKey("topology.submitter.user", text)
	// TopologyVersion is the submitter's own label for the code.
	TopologyVersion = optionalKey("topology.version", text)
	// TopologyMetricsConsumers lists Java classes, which take task ids but do not run in native workers.
	// In each entry, "class" is a string and "parallelism.hint", if set, is an int64.
	TopologyMetricsConsumers = optionalKey("topology.metrics.consumer.register", listOf(metricsConsumer))
)

func anything(v any) (any, error) { return v, nil }

func metricsConsumer(v any) (map[string]any, error) {
	entry, err := mapOf(anything)(v)
	if err != nil {
		return nil, err
	}
	if class, _ := entry["class"].(string); class == "" {
		return nil, errors.New("it names no class")
	}
	if raw := entry["parallelism.hint"]; raw != nil {
		hint, err := atLeast(0)(raw)
		if err != nil {
			return nil, fmt.Errorf("parallelism.hint: %w", err)
		}
		entry["parallelism.hint"] = int64(hint)
	}
	return entry, nil
}
