package service

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/errorspool"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/runner"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// ListenLink opens the socket of the worker link.
func ListenLink(cfg conf.Config, dir localdir.Dir) (net.Listener, error) {
	listener, err := workerlink.Listen(dir.Socket())
	if err != nil {
		return nil, err
	}
	if conf.RunWorkerAsUser.Get(cfg) {
		// Every account may connect. A worker authenticates itself with its id, which other accounts cannot read.
		if err := os.Chmod(dir.Socket(), 0o666); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	return listener, nil
}

// Link is the supervisor's side of the worker link.
type Link struct {
	Workers  *worker.Registry
	Runtimes workerruntime.Set
	Slots    *runner.Pool
	Errors   *errorspool.Spool
}

// caller returns the worker that has this id. It refuses the id of a worker that does not use the link, since that id is no secret.
func (l *Link) caller(id string) (*worker.Worker, error) {
	w := l.Workers.Get(id)
	if w == nil || !l.Runtimes.For(w.Assignment()).UsesLink() {
		return nil, fmt.Errorf("this supervisor has no worker %.100q", id)
	}
	return w, nil
}

// Directive implements [workerlink.Supervisor].
func (l *Link) Directive(id string) (gale.Directive, workerlink.Controls, <-chan struct{}, error) {
	w, err := l.caller(id)
	if err != nil {
		return gale.Directive{}, workerlink.Controls{}, nil, err
	}
	a, changed := w.WatchAssignment()
	return a.Work.Directive, a.Controls(), changed, nil
}

// Report implements [workerlink.Supervisor]. A report is also the worker's heartbeat.
func (l *Link) Report(r workerlink.Report) error {
	w, err := l.caller(r.WorkerID)
	if err != nil {
		return err
	}
	w.SetStats(&r.Stats)
	l.Slots.HeartbeatWithProfiles(w, r.Profiled)
	l.Errors.Add(w.Assignment(), r.Errors...)
	return nil
}
