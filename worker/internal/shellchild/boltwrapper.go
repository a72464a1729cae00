package shellchild

import (
	"fmt"
	"log/slog"

	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

// boltWrapper gives the user's bolt the task id and the component that it has in the parent's topology.
type boltWrapper struct {
	topology.Bolt
	wrapper *wrapperTopology
}

func (d *boltWrapper) Open(task *topology.Task) error {
	if _, commits := d.Bolt.(topology.Committer); commits {
		return fmt.Errorf("%T is a topology.Committer, and a shell component is never asked to commit: run it on gale", d.Bolt)
	}
	opener, ok := d.Bolt.(topology.Opener)
	if !ok {
		return nil
	}
	info := *(*taskinfo.Task)(task).Info()
	info.ID, info.Component = int(d.wrapper.Context.Task), &d.wrapper.own.Component
	info.Logger = slog.With("component", info.Component.ID, "task", info.ID)
	return opener.Open((*topology.Task)(taskinfo.NewTask(&info)))
}

func (d *boltWrapper) Tick(out *topology.Collector) error {
	if ticker, ok := d.Bolt.(topology.Ticker); ok {
		return ticker.Tick(out)
	}
	return nil
}

func (d *boltWrapper) Flush(out *topology.Collector) error {
	if flusher, ok := d.Bolt.(topology.Flusher); ok {
		return flusher.Flush(out)
	}
	return nil
}

func (d *boltWrapper) Close() error {
	if closer, ok := d.Bolt.(topology.Closer); ok {
		return closer.Close()
	}
	return nil
}
