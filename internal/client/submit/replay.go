package submit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Period is the span of event time whose results a replay writes.
type Period struct {
	From, To time.Time
	// WarmUp, if it is set, is how much input to read before and after the period for bolts with state. What windows
	// need is added to it.
	WarmUp *time.Duration
}

// Replay submits a running topology's code again, for a period of its input, and returns the new name.
func Replay(ctx context.Context, nimbus *nimbusclient.Client, name string, period Period, overrides conf.Config) (string, error) {
	if !period.From.Before(period.To) {
		return "", errors.New("the period is empty: --to must come after --from")
	}
	running, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
	if err != nil {
		return "", err
	}
	code, err := nimbus.TopologyCode(ctx, running.ID)
	if err != nil {
		return "", err
	}
	t, err := stormwire.ToModel(&code)
	if err == nil {
		err = checkReplayable(t)
	}
	if err != nil {
		return "", err
	}
	cfg, err := nimbus.TopologyConf(ctx, running.ID)
	if err != nil {
		return "", err
	}
	reports, err := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name})
	if err != nil {
		return "", err
	}
	stateful, known := statefulBolts(reports, cfg)
	if !known && period.WarmUp == nil {
		return "", errors.New("the workers have not said which bolts keep state, so it is not known what to read around the period; give --warm-up, which is 0s without state")
	}
	reading, err := period.inputRange(t, stateful)
	if err != nil {
		return "", err
	}
	// A replay starts with no state, and ends too soon for autoscaling to be of use.
	delete(cfg, conf.CheckpointFrom.Name)
	delete(cfg, conf.AutoscaleMaxTasks.Name)
	settings, err := conf.Merge(cfg, overrides, reading, conf.Config{conf.ReplayOf.Name: running.ID}).MarshalJSON()
	if err != nil {
		return "", err
	}
	jar, writer := io.Pipe()
	defer jar.Close()
	go func() { writer.CloseWithError(nimbus.ReadBlob(ctx, stormwire.JarKey(running.ID), writer)) }()
	location, err := nimbus.Upload(ctx, jar)
	if err != nil {
		return "", fmt.Errorf("copy the jar: %w", err)
	}
	name += "-replay-" + period.From.UTC().Format("20060102T150405")
	_, err = storm.SubmitTopology.Call(ctx, nimbus, storm.SubmitArgs{Name: name, UploadedJarLocation: location, JSONConf: string(settings), Topology: code})
	return name, err
}

// checkReplayable fails unless every spout can limit itself to a period of event time.
func checkReplayable(t *model.Topology) error {
	for _, c := range t.Components {
		if c.Role != model.Spout && c.DeclaresWatermarks() {
			return fmt.Errorf("bolt %q sets the event time, so the spouts cannot tell which records are of the period; give them a time_path or an EventTime, and the watermarks", c.ID)
		}
		if c.Role == model.Spout && c.Kind != model.Connector && !conf.SpoutReadsPeriods.Get(c.Conf) {
			return fmt.Errorf("spout %q cannot read a period; use a connector, or have it heed %s and %s, and set %s on it",
				c.ID, conf.ReplayFrom.Name, conf.ReplayTo.Name, conf.SpoutReadsPeriods.Name)
		}
	}
	return nil
}

// AwaitEnd waits until a topology is gone, for as long as ctx lasts.
func AwaitEnd(ctx context.Context, nimbus thrift.Caller, name string) error {
	for {
		_, err := storm.GetTopologySummaryByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
		if _, gone := errors.AsType[*storm.NotAliveException](err); gone {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
