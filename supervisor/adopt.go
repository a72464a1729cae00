package supervisor

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/workerlink"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/thrift/gale"
)

// adopt takes over the live workers of earlier supervisors, and removes what is left of the others.
func (n *node) adopt() ([]*worker, error) {
	root := filepath.Join(n.dir, workersFolder)
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	var adopted []*worker
	var work []gale.TopologyWork
	kept, ports := map[string]bool{}, map[int32]bool{}
	for _, entry := range entries {
		dir := n.workerDir(entry.Name())
		var r record
		err := readJSON(filepath.Join(dir, recordFile), &r)
		if r.Version > recordVersion {
			return nil, fmt.Errorf("%s was written by a newer gale; run that version, or stop its workers and delete the folder", dir)
		}
		if err != nil || ports[r.Port] {
			continue
		}
		var id process.Identity
		if readJSON(filepath.Join(dir, identityFile), &id) != nil {
			id = process.Identity{}
		}
		group := process.Adopt(id, dir)
		if group == nil {
			continue
		}
		w := n.register(entry.Name(), r)
		w.group, w.limits = group, n.limits(nil)
		if spec, err := workerlink.ReadSpec(filepath.Join(dir, specFile)); err == nil {
			w.limits = n.limits(spec.Conf)
		}
		adopted, work = append(adopted, w), append(work, r.Work)
		kept[dir], ports[r.Port] = true, true
	}

	process.Sweep(func(dir string) bool { return filepath.Dir(dir) == root && !kept[dir] })
	for _, entry := range entries {
		if dir := n.workerDir(entry.Name()); !kept[dir] {
			if err := os.RemoveAll(dir); err != nil {
				return nil, err
			}
		}
	}
	// All other code goes, since it may not have reached the disk before a power cut.
	return adopted, n.code.Keep(work)
}
