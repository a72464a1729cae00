// Package daemon builds a supervisor from its parts, and starts and stops them in order. Start reading at [Run].
// The documentation of package supervisor has a map of the parts, and their lock order.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/adopt"
	"github.com/gale/gale/supervisor/internal/cleanup"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/errorspool"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/launch"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/report"
	"github.com/gale/gale/supervisor/internal/runner"
	"github.com/gale/gale/supervisor/internal/service"
	"github.com/gale/gale/supervisor/internal/takeover"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
	"github.com/gale/gale/supervisor/internal/workerruntime/hosted"
	"github.com/gale/gale/supervisor/internal/workerruntime/native"
	"github.com/gale/gale/supervisor/internal/workerruntime/stock"
)

// Run is a supervisor until ctx ends. cfg must have been checked, and its directories must be absolute.
func Run(ctx context.Context, cfg conf.Config) error {
	dir, lock, err := localdir.Lock(conf.StormLocalDir.Get(cfg))
	if err != nil {
		return err
	}
	defer lock.Close()
	h, err := setUpHost(cfg, dir)
	if err != nil {
		return err
	}
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	nodes, err := store.Open(ctx, cfg, h.log)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer nodes.Close()
	state, err := layouts.Open(ctx, nodes, cfg)
	if err != nil {
		return err
	}
	if err := h.predecessor.CheckStopped(ctx, state); err != nil {
		return err
	}
	listener, thriftPort, err := service.ListenStorm(cfg, h.log)
	if err != nil {
		return err
	}
	defer listener.Close()
	return assemble(h, nimbus, state, thriftPort).run(ctx, listener)
}

// host is what the supervisor learns and sets up locally, before it contacts the cluster.
type host struct {
	cfg         conf.Config
	dir         localdir.Dir
	name        string
	ports       []int
	started     time.Time
	log         *slog.Logger
	isolation   *isolation.Policy
	predecessor *takeover.Predecessor
	security    service.Security
}

func setUpHost(cfg conf.Config, dir localdir.Dir) (h host, err error) {
	h = host{cfg: cfg, dir: dir, ports: conf.SlotPorts(cfg), started: time.Now(), log: slog.With("daemon", "supervisor")}
	h.name, err = conf.DaemonHost(cfg, conf.SupervisorUseIP)
	if err != nil {
		return h, err
	}
	h.isolation, err = isolation.SetUp(cfg, dir)
	if err != nil {
		return h, err
	}
	h.predecessor, err = takeover.ReadPredecessor(cfg, dir, h.log)
	if err != nil {
		return h, err
	}
	h.security, err = service.LoadSecurity(cfg)
	return h, err
}

// parts are the pieces of a supervisor that run starts. None of them refers back to this struct.
type parts struct {
	host     host
	code     *code.Cache
	errors   *errorspool.Spool
	slots    *runner.Pool
	adopter  *adopt.Adopter
	takeover *takeover.Takeover
	poller   *assignmentPoller
	toNimbus *report.Nimbus
	toStore  *report.Store
	storm    *service.Storm
	link     *service.Link
}

// assemble wires the parts together. It starts nothing.
func assemble(h host, nimbus *nimbusclient.Client, state *cluster.State, thriftPort int32) *parts {
	cfg, id, log := h.cfg, h.predecessor.NodeID, h.log
	nativeRuntime := &native.Runtime{Conf: cfg, NodeID: id, Dir: h.dir, Nimbus: nimbus, Log: log}
	runtimes := workerruntime.NewSet(
		nativeRuntime,
		hosted.Runtime{Runtime: nativeRuntime},
		&stock.Runtime{Conf: cfg, NodeID: id, ThriftPort: thriftPort, Launcher: h.predecessor.Launcher},
	)
	cache := code.NewCache(h.dir.Code(), nimbus)
	workers := worker.NewRegistry(h.dir, cache, log)
	spool := errorspool.New(errorspool.Options{
		Dir: h.dir.ErrorSpool(), NodeID: id, Host: h.name, State: state, NextSerial: workers.NextSerial, Log: log,
	})
	cleaner := &cleanup.Cleaner{Dir: h.dir, Workers: workers, Runtimes: runtimes, Isolation: h.isolation, Code: cache, Log: log}
	launcher := &launch.Launcher{
		Conf: cfg, NodeID: id, Workers: workers, Runtimes: runtimes, Isolation: h.isolation, Code: cache, Cleaner: cleaner, Log: log,
	}
	toNimbus := &report.Nimbus{NodeID: id, Client: nimbus, Workers: workers, Log: log}
	slots := runner.NewPool(runner.Options{
		Conf: cfg, NodeID: id, Workers: workers, Runtimes: runtimes, Isolation: h.isolation, Code: cache,
		Launcher: launcher, Cleaner: cleaner, Errors: spool, Nimbus: toNimbus,
	})
	poller := newAssignmentPoller(id, nimbus, log)
	return &parts{
		host:     h,
		code:     cache,
		errors:   spool,
		slots:    slots,
		poller:   poller,
		toNimbus: toNimbus,
		adopter: &adopt.Adopter{
			Conf: cfg, Dir: h.dir, Workers: workers, Runtimes: runtimes, Isolation: h.isolation, Code: cache, Cleaner: cleaner, Errors: spool,
		},
		takeover: &takeover.Takeover{
			From: h.predecessor, Conf: cfg, Dir: h.dir, Workers: workers, Runtimes: runtimes, Isolation: h.isolation, Slots: slots, Log: log,
		},
		toStore: &report.Store{
			Conf: cfg, NodeID: id, Host: h.name, Ports: h.ports, ThriftPort: thriftPort, Started: h.started,
			State: state, Workers: workers, Runtimes: runtimes, Log: log,
		},
		storm: &service.Storm{
			Conf: cfg, NodeID: id, Host: h.name, Security: h.security, State: state, Workers: workers, Code: cache,
			Slots: slots, OnPush: poller.pollNow, Log: log,
		},
		link: &service.Link{Workers: workers, Runtimes: runtimes, Slots: slots, Errors: spool},
	}
}

// run adopts the running workers, follows Nimbus until ctx ends or a part fails, and then shuts down.
func (p *parts) run(ctx context.Context, stormListener net.Listener) error {
	cfg, log := p.host.cfg, p.host.log
	adopted, err := p.adopter.Adopt()
	if err != nil {
		return err
	}
	linkListener, err := service.ListenLink(cfg, p.host.dir)
	if err != nil {
		return err
	}
	log.Info("started", "id", p.host.predecessor.NodeID, "host", p.host.name, "ports", p.host.ports, "adopted", len(adopted))

	// The slots, the link and the error spool outlast ctx, since workers that are being stopped still need them.
	slotsCtx, endSlots := context.WithCancel(context.WithoutCancel(ctx))
	defer endSlots()
	for _, w := range adopted {
		p.slots.Adopt(slotsCtx, w)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return workerlink.Serve(slotsCtx, linkListener, p.link, log) })
	group.Go(func() error { return p.storm.Serve(ctx, stormListener) })
	group.Go(func() error { return watchHealth(ctx, cfg) })
	for _, loop := range []func(){
		func() { p.errors.Run(slotsCtx) },
		func() { p.toStore.RunSupervisorHeartbeats(ctx) },
		func() { p.toStore.RunWorkerHeartbeats(ctx) },
		func() { p.toNimbus.RunHeartbeats(ctx, p.slots.KeptAlive) },
		func() { p.toNimbus.RunProfileOutcomes(ctx, p.slots.AdvanceProfiles) },
		func() { p.slots.PollHeartbeatFiles(ctx) },
		func() { cleanup.RunLogCleaner(ctx, cfg, log) },
	} {
		group.Go(func() error { loop(); return nil })
	}
	p.poller.run(ctx, func(topologies []gale.TopologyWork) {
		p.takeover.AdoptWorkers(slotsCtx, topologies)
		p.slots.Assign(slotsCtx, topologies)
		if err := p.code.Keep(topologies); err != nil {
			log.Warn("cannot delete unused code", "error", err)
		}
	})

	if conf.SupervisorStopsWorkers.Get(cfg) || errors.As(context.Cause(ctx), new(unhealthyError)) {
		p.slots.Drain()
		giveUp := time.AfterFunc(conf.SupervisorWorkerShutdownSleepSecs.Duration(cfg)+worker.MaxKillWait, endSlots)
		defer giveUp.Stop()
	} else {
		endSlots() // The workers run on, for the next supervisor to adopt.
	}
	p.slots.Wait()
	endSlots()
	return group.Wait()
}
