package conf

import (
	"errors"
	"fmt"
)

// Keys: Nimbus.
var (
	// NimbusMaxBufferSize is the size of the largest Thrift request that Nimbus accepts, in bytes.
	NimbusMaxBufferSize = key("nimbus.thrift.max_buffer_size", 1<<20, atLeast(1<<10))
	// NimbusTaskTimeoutSecs is how long a worker may send no heartbeat before Nimbus reassigns its executors.
	NimbusTaskTimeoutSecs = seconds(key("nimbus.task.timeout.secs", 30, atLeast(1)))
	// NimbusTaskLaunchSecs is how long Nimbus waits for a new worker's first heartbeat before it reassigns its
	// executors.
	NimbusTaskLaunchSecs = seconds(key("nimbus.task.launch.secs", 120, atLeast(1)))
	// NimbusMonitorFreqSecs is how often Nimbus checks the whole cluster and cleans up. Nimbus reacts to submits and
	// worker exits at once, so this only catches what it has missed.
	NimbusMonitorFreqSecs = seconds(key("nimbus.monitor.freq.secs", 10, atLeast(1)))
	// NimbusFileCopyExpirationSecs is how long the upload or download of a file may be idle before Nimbus discards it.
	NimbusFileCopyExpirationSecs = seconds(key("nimbus.file.copy.expiration.secs", 600, atLeast(1)))
	// NimbusInboxJarExpirationSecs is how long Nimbus keeps an uploaded jar for a submit.
	NimbusInboxJarExpirationSecs = seconds(key("nimbus.inbox.jar.expiration.secs", 3600, atLeast(1)))
	// NimbusMaxUploadMB is the size of the largest jar or blob that Nimbus accepts, in MiB.
	NimbusMaxUploadMB = key("gale.nimbus.max.upload.mb", 2048, atLeast(1))
	// NimbusSlotsPerTopology is the most workers that a topology may ask for. If it is unset, there is no limit.
	NimbusSlotsPerTopology = optionalKey("nimbus.slots.perTopology", atLeast(1))
	// NimbusExecutorsPerTopology is the most executors that a topology may ask for. If it is unset, there is no limit.
	NimbusExecutorsPerTopology = optionalKey("nimbus.executors.perTopology", atLeast(1))
	// BlobstoreDir is the directory under which Nimbus stores blobs, in `blobs/`. If it is unset, it is
	// storm.local.dir.
	BlobstoreDir = optionalKey("blobstore.dir", text)
)

// Keys: Topology owner, version and metrics consumers.
var (
	// TopologySubmitterUser is the topology's owner. If the submitter has logged in, Nimbus sets it to that user,
	// whatever was submitted. Otherwise it defaults to the user who runs Nimbus.
	TopologySubmitterUser = optionalKey("topology.submitter.user", text)
	// TopologyVersion is a label of your choice for the version of the topology's code.
	TopologyVersion = optionalKey("topology.version", text)
	// TopologyMetricsConsumers lists Java metrics consumers, each with a "class" and optionally a "parallelism.hint".
	// Only stock workers run them. In native workers they still take up task ids.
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
