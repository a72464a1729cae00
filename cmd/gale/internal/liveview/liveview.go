// Package liveview draws the tables that are redrawn in place on a terminal. [Show] is the view of gale dev, with one
// topology's counters, errors and output. [FormatTop] is the table of gale top. [Screen] does the redrawing.
package liveview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// maxOutput is how many bytes of one worker's output are shown in a second.
const maxOutput = 1 << 20

// Show updates the screen each second, until ctx ends or the topology is gone.
// The workers must run on this host.
func Show(ctx context.Context, cfg conf.Config, nimbus thrift.Caller, name string, screen *Screen) error {
	v := view{cfg: cfg, nimbus: nimbus, name: name, offsets: map[string]int64{}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		text, table, err := v.poll(ctx)
		if _, gone := errors.AsType[*storm.NotAliveException](err); gone {
			return screen.update(fmt.Sprintf("%s was killed. The cluster runs on.\n", name), "")
		}
		if err == nil {
			err = screen.update(text, table)
		}
		if err != nil {
			return err
		}
	}
}

type view struct {
	cfg    conf.Config
	nimbus thrift.Caller
	name   string

	rates   rateTracker
	errors  map[string][]storm.ErrorInfo
	offsets map[string]int64
}

func (v *view) poll(ctx context.Context) (text, table string, err error) {
	reports, workersErr := gale.GetWorkers.Call(ctx, v.nimbus, gale.GetWorkersArgs{Name: v.name})
	info, err := storm.GetTopologyInfoByName.Call(ctx, v.nimbus, storm.NameArgs{Name: v.name})
	if err := errors.Join(err, workersErr); err != nil {
		return "", "", err
	}
	ports := map[int32]bool{}
	for _, e := range info.Executors {
		ports[e.Port] = true
	}
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		file := filepath.Join(artifacts.Dir(v.cfg, info.ID, port), artifacts.Stdout)
		var lines string
		lines, v.offsets[file] = readNewLines(file, v.offsets[file])
		text += lines
	}
	for _, component := range slices.Sorted(maps.Keys(info.Errors)) {
		for _, e := range slices.Backward(info.Errors[component]) {
			if !slices.Contains(v.errors[component], e) {
				text += describeError(component, e)
			}
		}
	}
	v.errors = info.Errors
	table = fmt.Sprintf("\n%s: %s, up %v, workers: %d\n", info.Name, info.Status, time.Duration(info.UptimeSecs)*time.Second, len(reports))
	if len(info.Executors) == 0 {
		return text, table + "Not scheduled: " + info.SchedStatus + "\n", nil
	}
	return text, table + formatTable(v.rates.measure(reports)), nil
}

func describeError(component string, e storm.ErrorInfo) string {
	if component == cluster.WorkerErrors {
		return fmt.Sprintf("error: %s\n", strings.TrimSpace(e.Error))
	}
	return fmt.Sprintf("error in %s: %s\n", component, strings.TrimSpace(e.Error))
}

// readNewLines returns the complete lines that follow an offset in a file, and the offset after them. Beyond
// maxOutput it skips to the end of the file, and says so.
func readNewLines(file string, offset int64) (string, int64) {
	f, err := os.Open(file)
	if err != nil {
		return "", offset // The worker has not started yet.
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	if size < offset {
		offset = 0 // The log was rotated.
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, offset, maxOutput))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	if size-offset > maxOutput {
		return fmt.Sprintf("%s[%d more bytes are in %s]\n", data, size-offset-int64(len(data)), file), size
	}
	return string(data), offset + int64(len(data))
}
