package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	maxFiles     = 1024
	maxLocalName = 255
)

// workerNames are the names that are already in use in a worker's working directory.
var workerNames = []string{"resources", "artifacts", "heartbeats", "pids", "tmp"}

// addFiles notes the blobs that the workers need. Whether they exist is for the caller to check.
func (s *Submission) addFiles() error {
	files := map[string]gale.File{}
	for _, key := range slices.Concat(s.Code.DependencyJars, s.Code.DependencyArtifacts) {
		files[key] = gale.File{Blob: gale.Blob{Key: key}, LocalName: key, Dependency: true}
	}
	for key, options := range conf.TopologyBlobstoreMap.Get(s.Conf) {
		name, _ := options["localname"].(string)
		files[key] = gale.File{
			Blob: gale.Blob{Key: key}, LocalName: cmp.Or(strings.TrimPrefix(name, "./"), key), Dependency: files[key].Dependency,
			Uncompress: options["uncompress"] == true, WorkerRestart: options["workerRestart"] == true,
		}
	}
	if len(files) > maxFiles {
		return fmt.Errorf("the topology needs %d blobs, and the limit is %d: pack some into one archive", len(files), maxFiles)
	}
	taken := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		name := files[key].LocalName
		if name == "" || name == "." || name == ".." || len(name) > maxLocalName || strings.ContainsAny(name, "/\x00") || slices.Contains(workerNames, name) {
			return fmt.Errorf("%s: the blob %.300q cannot be called %.300q: give it a localname without folders, other than %s",
				conf.TopologyBlobstoreMap.Name, key, name, strings.Join(workerNames, ", "))
		}
		if other, clash := taken[name]; clash {
			return fmt.Errorf("%s: the blobs %q and %q are both called %q: change one localname", conf.TopologyBlobstoreMap.Name, other, key, name)
		}
		taken[name] = key
		s.Record.Files = append(s.Record.Files, files[key])
	}
	return nil
}

func readersOf(cfg conf.Config) cluster.Readers {
	users := slices.Concat(conf.LogsUsers.Get(cfg), conf.TopologyUsers.Get(cfg), []string{conf.TopologySubmitterUser.Get(cfg)})
	return cluster.Readers{Users: users, Groups: slices.Concat(conf.LogsGroups.Get(cfg), conf.TopologyGroups.Get(cfg))}
}

func credentialsOf(options *storm.SubmitOptions) map[string]string {
	if options == nil || options.Creds == nil {
		return nil
	}
	return options.Creds.Creds
}
