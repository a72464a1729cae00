package adopt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/worker"
)

// StopWorkers finds the workers under cfg's storm.local.dir as an adoption would, and stops those for whose runtime
// name pick returns true. It returns their number. It needs no running supervisor, and deletes no files.
func StopWorkers(ctx context.Context, cfg conf.Config, pick func(runtime string) bool) (stopped int, _ error) {
	dir, err := localdir.Find(conf.StormLocalDir.Get(cfg))
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir.Workers())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("no supervisor has used %s; check %s", conf.StormLocalDir.Get(cfg), conf.StormLocalDir.Name)
	}
	var stopping errgroup.Group
	for _, entry := range entries {
		workerDir := dir.Worker(entry.Name())
		record, _ := worker.ReadRecord(workerDir) // Without a record, the runtime's name is empty.
		group := worker.FindProcess(workerDir)
		if group == nil || !pick(record.Work.Runtime) {
			continue
		}
		stopped++
		stopping.Go(func() error {
			return group.Stop(ctx, conf.SupervisorWorkerShutdownSleepSecs.Duration(cfg), worker.MaxKillWait)
		})
	}
	return stopped, errors.Join(err, stopping.Wait())
}
