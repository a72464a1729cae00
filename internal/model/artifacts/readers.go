package artifacts

import (
	"encoding/json"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/conf"
)

// ReadersFile tells a log viewer, Storm's or gale's, who may read a worker's directory.
const ReadersFile = "worker.yaml"

// WriteReaders writes the ReadersFile for a worker of the topology with this configuration. It writes JSON, which is
// also YAML.
func WriteReaders(dir, workerID, owner string, cfg conf.Config) error {
	text, err := json.Marshal(map[string]any{
		conf.TopologySubmitterUser.Name: owner, "worker-id": workerID,
		conf.LogsUsers.Name:  append(conf.LogsUsers.Get(cfg), conf.TopologyUsers.Get(cfg)...),
		conf.LogsGroups.Name: append(conf.LogsGroups.Get(cfg), conf.TopologyGroups.Get(cfg)...),
	})
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, ReadersFile), text, 0o640, renameio.WithTempDir(dir))
}
