package registry

import (
	"fmt"
	"log/slog"

	"github.com/gale/gale/topology"
)

// logInfoBolt does the work of Flux's LogInfoBolt: it logs each tuple, and acks it.
type logInfoBolt struct{ log *slog.Logger }

func addLogInfoBolt(t *topology.Topology, id string, _ map[string]any) error {
	t.Bolt(id, func() topology.Bolt { return new(logInfoBolt) })
	return nil
}

func (b *logInfoBolt) Open(task *topology.Task) error {
	b.log = task.Logger()
	return nil
}

func (b *logInfoBolt) Execute(in topology.Tuple, _ *topology.Collector) error {
	b.log.Info(fmt.Sprintf("source: %s:%d, stream: %s, %v", in.Component(), in.Task(), in.Stream(), topology.List(in.Values()...)))
	return nil
}
