package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/model/workerlink"
)

// configureStorage sets where the run keeps its checkpoints and dead letters. With gale.checkpoint.dir, it resumes
// from the last run of the same name, as a submit does. Without that key, its state ends with it.
func (c *Cluster) configureStorage(spec *workerlink.Spec, opts Options) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if from := conf.CheckpointFrom.Get(spec.Conf); from != "" {
		savepoint, err := checkpoint.Opener{}.Open(from)
		if err == nil {
			_, err = savepoint.Newest(ctx)
		}
		if err != nil {
			return err
		}
	}
	dir := conf.CheckpointDir.Get(spec.Conf)
	spec.Temporary = dir == ""
	if spec.Temporary {
		tmp, err := filepath.Abs(os.TempDir())
		c.DeadLetters = filepath.Join(tmp, "gale-dead-letters-"+strings.ToLower(rand.Text()[:10]))
		spec.Controls.Storage.DeadLetters = c.DeadLetters
		return err
	}
	letters, err := checkpoint.Open(dir, nil, deadletter.Dir(opts.Name))
	if err != nil {
		return fmt.Errorf("%s: %w", conf.CheckpointDir.Name, err)
	}
	c.DeadLetters = letters.String()
	spec.Controls.Storage.DeadLetters = c.DeadLetters
	lineage, startSecs, err := lastLineage(ctx, dir, opts.Name)
	if err != nil || lineage == "" {
		return err
	}
	if conf.CheckpointFresh.Get(spec.Conf) || conf.CheckpointFrom.Get(spec.Conf) != "" {
		// The new directory must sort as the latest, also within one second.
		spec.Controls.Storage.Lineage = topologyID(opts.Name, max(time.Now().Unix(), startSecs+1))
		return nil
	}
	log, err := checkpoint.Open(dir, nil, lineage)
	if err != nil {
		return err
	}
	head, err := log.Head(ctx, map[int64]error{})
	if err != nil {
		return err
	}
	storage := &spec.Controls.Storage
	storage.Lineage, storage.Generation = lineage, head.Writer.Generation+1
	if head.Latest != nil {
		storage.Checkpoint = head.Latest.ID
		opts.Logger.Info("resuming from the last run's checkpoint; set "+conf.CheckpointFresh.Name+" to start empty", "location", log.String())
	}
	return nil
}

func topologyID(name string, startSecs int64) string { return fmt.Sprintf("%s-0-%d", name, startSecs) }

// lastLineage returns the checkpoint directory of the latest local run of this name, and that run's start. Nimbus
// counts its submits from 1, so none of its topologies matches.
func lastLineage(ctx context.Context, dir, name string) (lineage string, startSecs int64, _ error) {
	root, err := checkpoint.Open(dir, nil)
	if err != nil {
		return "", 0, err
	}
	dirs, err := root.FileStore().List(ctx, "")
	pattern := regexp.MustCompile("^" + regexp.QuoteMeta(name) + `-0-(\d+)$`)
	for _, entry := range dirs {
		if match := pattern.FindStringSubmatch(entry); match != nil {
			if secs, _ := strconv.ParseInt(match[1], 10, 64); secs > startSecs {
				lineage, startSecs = entry, secs
			}
		}
	}
	return lineage, startSecs, err
}
