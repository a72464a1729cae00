package control

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

func TestALevelEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		levels := new(Levels)
		root := slog.New(handler{Handler: slog.NewTextHandler(nil, nil), levels: levels})
		split := root.With(componentKey, "split").WithGroup("own")
		want := func(ofRoot, ofSplit slog.Level) {
			t.Helper()
			for log, least := range map[*slog.Logger]slog.Level{root: ofRoot, split: ofSplit} {
				if !log.Enabled(t.Context(), least) || log.Enabled(t.Context(), least-1) {
					t.Errorf("want %v for ROOT and %v for split", ofRoot, ofSplit)
				}
			}
		}
		want(slog.LevelInfo, slog.LevelInfo)
		levels.Set(map[string]storm.LogLevel{
			"ROOT":  {TargetLogLevel: "WARN"},
			"split": {TargetLogLevel: "DEBUG", ResetLogLevelTimeoutEpoch: time.Now().Add(time.Minute).UnixMilli()},
		})
		want(slog.LevelWarn, slog.LevelDebug)
		time.Sleep(time.Minute)
		want(slog.LevelWarn, slog.LevelWarn)
		levels.Set(nil)
		want(slog.LevelInfo, slog.LevelInfo)
	})
}

// These are the requests of the buttons in Storm's UI.
func TestRecordingStartsDumpsAndStops(t *testing.T) {
	p := newProfiler(&goProcess{children: childSamplesIn(t.TempDir())}, t.TempDir(), slog.New(slog.DiscardHandler))
	defer p.close()
	start := workerlink.Profile{Action: storm.StopProfile, TimeStamp: time.Now().Add(time.Hour).UnixMilli()}
	dump, stop := workerlink.Profile{Action: storm.DumpProfile}, workerlink.Profile{Action: storm.StopProfile}
	for i, step := range []struct {
		standing, finished []workerlink.Profile
		files              int
	}{
		{[]workerlink.Profile{start}, nil, 0},
		{[]workerlink.Profile{start, dump}, []workerlink.Profile{dump}, 1},
		{[]workerlink.Profile{start, dump}, []workerlink.Profile{dump}, 1},
		{[]workerlink.Profile{stop}, []workerlink.Profile{stop}, 2},
	} {
		p.request(step.standing)
		p.expire()
		if files, _ := filepath.Glob(p.dir + "/recording-*.pprof"); len(files) != step.files || !slices.Equal(p.finished(), step.finished) {
			t.Errorf("step %d: got %v, and %v are finished", i, files, p.finished())
		}
	}
}

func TestDebugLogsAllAndSamplesSome(t *testing.T) {
	var logged strings.Builder
	spec := &workerlink.Spec{LogDir: t.TempDir(), Conf: conf.Config{conf.TopologyDebug.Name: true}, Tasks: []model.ComponentTasks{{Component: "a"}, {Component: "b"}}}
	events := newEventLog(spec, slog.New(slog.NewTextHandler(&logged, nil)))
	tapped, sink := events.sample(map[string]float64{"a": 100})
	for _, component := range []string{"a", "b"} {
		sink(running.SampledTuple{Time: time.Unix(0, 0).UTC(), Component: component, Task: 3, Values: []topology.Value{topology.String("x"), topology.Int(1)}})
	}
	events.close()
	written, _ := os.ReadFile(filepath.Join(spec.LogDir, artifacts.Events))
	if string(written) != "Thu Jan 01 00:00:00 UTC 1970,a,3,,[x, 1]\n" || fmt.Sprint(tapped) != "map[a:100 b:100]" || strings.Count(logged.String(), `values="[x, 1]"`) != 2 {
		t.Errorf("tapped %v, wrote %q and logged %q", tapped, written, logged.String())
	}
}
