package conf

import "fmt"

// Keys of the blob store.
var (
	// TopologyBlobstoreMap names the blobs that workers find in their working directory.
	// Each may have a "localname", and the switches "uncompress" and "workerRestart".
	TopologyBlobstoreMap = optionalKey("topology.blobstore.map", mapOf(blobOptions))
	// TopologyMinReplicationCount is the number of Nimbuses that must hold new blobs before they count.
	TopologyMinReplicationCount = key("topology.min.replication.count", 1, atLeast(0))
	// TopologyMaxReplicationWaitSecs is how long to wait for those copies. 0 or -1 means for ever.
	TopologyMaxReplicationWaitSecs = seconds(key("topology.max.replication.wait.time.sec", 60, atLeast(-1)))
	// NimbusBlobstoreExpirationSecs is the idle time after which the upload of a blob is dropped.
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
