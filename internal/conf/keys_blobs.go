package conf

import "fmt"

// Keys: Blob store.
var (
	// TopologyBlobstoreMap maps blob keys to the files that workers find in their working directory. Each entry may
	// have a "localname" for the file, "uncompress: true" to unpack an archive, and "workerRestart: true" to restart
	// the workers when the blob changes.
	TopologyBlobstoreMap = optionalKey("topology.blobstore.map", mapOf(blobOptions))
	// TopologyMinReplicationCount is the number of Nimbuses, the leader included, that must have a copy of a topology's
	// new blobs before the submit or update goes ahead.
	TopologyMinReplicationCount = key("topology.min.replication.count", 1, atLeast(0))
	// TopologyMaxReplicationWaitSecs is how long the leader waits for topology.min.replication.count copies. After that
	// it logs a warning and goes ahead with fewer. With 0 or -1 it waits without limit.
	TopologyMaxReplicationWaitSecs = seconds(key("topology.max.replication.wait.time.sec", 60, atLeast(-1)))
	// NimbusBlobstoreExpirationSecs is how long the upload of a blob may be idle before Nimbus discards it.
	NimbusBlobstoreExpirationSecs = seconds(key("nimbus.blobstore.expiration.secs", 600, atLeast(1)))
)

func blobOptions(v any) (options map[string]any, err error) {
	if v == nil {
		return map[string]any{}, nil
	}
	options, err = mapOf(anything)(v)
	if err != nil {
		return nil, err
	}
	for name, raw := range options {
		switch {
		case raw == nil:
		case name == "localname":
			options[name], err = text(raw)
		case name == "uncompress" || name == "workerRestart":
			options[name], err = boolean(raw)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return options, nil
}
