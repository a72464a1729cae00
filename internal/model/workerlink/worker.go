package workerlink

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	reportInterval = time.Second
	callTimeout    = 2 * time.Second
	redialDelay    = 200 * time.Millisecond
	// maxUnsentErrors bounds the errors that wait for the supervisor's return. The newest are kept.
	maxUnsentErrors = 100
	// maxErrorSize is in bytes. With maxUnsentErrors it keeps a report within one frame.
	maxErrorSize = 16 << 10
)

// Worker is the side of the link that runs tasks. Direct and Control may overlap with the other methods.
type Worker interface {
	// Direct is called with each directive after the spec's.
	Direct(gale.Directive)
	// Control is called with all controls, when one has changed.
	Control(Controls)
	// Profiled returns the requests in Controls.Profiles that have been carried out.
	Profiled() []Profile
	Stats() gale.WorkerStats
	// TakeErrors returns the errors since its last call.
	TakeErrors() []gale.TaskError
}

// Run keeps a worker in touch with its supervisor until ctx ends. It reports at
// once, then each second, and a last time before it returns. While the
// supervisor is away, it sends heartbeats to Nimbus.
func Run(ctx context.Context, spec *Spec, w Worker, log *slog.Logger) error {
	address, release, err := socketAddress(spec.Socket)
	if err != nil {
		return err
	}
	defer release()
	l := &link{spec: spec, worker: w, log: log, supervisor: thrift.NewClient("unix", address)}
	defer l.supervisor.Close()
	l.credentials.Store(&spec.Controls.Credentials)

	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { l.pollDirectives(ctx) })
	// Each Nimbus has its own goroutine, so that a dead one delays no other.
	var heartbeatsDue []chan struct{}
	for _, nimbus := range spec.Nimbuses {
		due := make(chan struct{})
		heartbeatsDue = append(heartbeatsDue, due)
		wg.Go(func() { l.sendHeartbeats(ctx, nimbus, due) })
	}

	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		l.report(ctx)
		if l.supervisorAway {
			for _, due := range heartbeatsDue {
				select {
				case due <- struct{}{}:
				default:
				}
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			l.report(ctx)
			return nil
		}
	}
}

type link struct {
	spec        *Spec
	worker      Worker
	log         *slog.Logger
	supervisor  *thrift.Client
	credentials atomic.Pointer[map[string]string]

	unsent         []gale.TaskError
	supervisorAway bool
}

// report is not cut short by ctx, since the errors in it would then be sent twice.
func (l *link) report(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	fresh := l.worker.TakeErrors()
	for _, e := range fresh {
		if len(e.Message) > maxErrorSize {
			e.Message = string([]rune(e.Message[:maxErrorSize])) + " [cut]"
		}
		l.unsent = append(l.unsent, e)
	}
	l.unsent = l.unsent[max(0, len(l.unsent)-maxUnsentErrors):]
	_, err := report.Call(ctx, l.supervisor, Report{l.spec.WorkerID, l.worker.Stats(), l.unsent, l.worker.Profiled()})
	switch {
	case err != nil && !l.supervisorAway:
		l.log.Warn("the supervisor is away; sending heartbeats to Nimbus", "error", err)
	case err == nil && l.supervisorAway:
		l.log.Info("the supervisor is back")
	}
	l.supervisorAway = err != nil
	switch {
	case !l.supervisorAway && len(l.unsent) > 0:
		l.unsent = nil
		_ = os.Remove(l.spec.UnsentErrorsFile) // mostly there is none
	case l.supervisorAway && len(fresh) > 0 && l.spec.UnsentErrorsFile != "":
		if err := saveUnsentErrors(l.spec.UnsentErrorsFile, l.unsent); err != nil {
			l.log.Warn("cannot save errors for the next supervisor", "error", err)
		}
	}
}

func (l *link) pollDirectives(ctx context.Context) {
	known := awaitArgs{l.spec.WorkerID, l.spec.Directive.Assignment.Epoch, l.spec.Directive.Active, l.spec.Controls.Digest}
	for ctx.Err() == nil {
		poll, cancel := context.WithTimeout(ctx, longPoll+callTimeout)
		result, err := awaitDirective.Call(poll, l.supervisor, known)
		cancel()
		if err == nil && result != (awaitResult{}) {
			if c := result.Controls; c != nil {
				known.Controls = c.Digest
				l.credentials.Store(&c.Credentials)
				l.worker.Control(*c)
			}
			if d := result.Directive; d != nil {
				known.Epoch, known.Active = d.Assignment.Epoch, d.Active
				l.worker.Direct(*d)
			}
			continue
		}
		select {
		case <-time.After(redialDelay):
		case <-ctx.Done():
		}
	}
}

func (l *link) sendHeartbeats(ctx context.Context, address string, due <-chan struct{}) {
	nimbus := l.spec.NimbusRoute.Dial(address, token.Nimbus, func() map[string]string { return *l.credentials.Load() })
	defer nimbus.Close()
	heartbeat := storm.SupervisorWorkerHeartbeat{StormID: l.spec.TopologyID}
	for _, slot := range l.spec.Directive.Assignment.Slots {
		if slot.Node == l.spec.Node && slot.Port == l.spec.Port {
			for _, e := range slot.Executors {
				heartbeat.Executors = append(heartbeat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
			}
		}
	}
	for {
		select {
		case <-due:
		case <-ctx.Done():
			return
		}
		heartbeat.TimeSecs = thrift.Widened(time.Now().Unix())
		call, cancel := context.WithTimeout(ctx, callTimeout)
		if _, err := storm.SendSupervisorWorkerHeartbeat.Call(call, nimbus, storm.HeartbeatArgs{Heartbeat: heartbeat}); err != nil {
			l.log.Debug("no heartbeat reached Nimbus", "error", err)
		}
		cancel()
	}
}
