package jstormd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

func (s service) bindLifecycle() {
	handle(s, jstorm.SubmitTopology, s.submit)
	handle(s, jstorm.SubmitTopologyWithOpts, s.submit)
	handleVoid(s, jstorm.KillTopology, func(l *leader.Leader, a storm.NameArgs) error { return l.Lifecycle.Kill(a.Name, storm.KillOptions{}) })
	handleVoid(s, jstorm.KillTopologyWithOpts, func(l *leader.Leader, a storm.KillArgs) error { return l.Lifecycle.Kill(a.Name, a.Options) })
	handleVoid(s, jstorm.Activate, func(l *leader.Leader, a storm.NameArgs) error { return l.Lifecycle.Activate(a.Name) })
	handleVoid(s, jstorm.Deactivate, func(l *leader.Leader, a storm.NameArgs) error { return l.Lifecycle.Deactivate(a.Name) })
	handleVoidWithCaller(s, jstorm.Rebalance, rebalance)
	handleVoidWithCaller(s, jstorm.Restart, func(l *leader.Leader, caller auth.Caller, a jstorm.RestartArgs) error {
		return restart(l, caller, a.Name, a.JSONConf, restartDrain)
	})
	handleVoid(s, jstorm.MetricMonitor, func(l *leader.Leader, a jstorm.MonitorArgs) error {
		return l.Controls.SetMetrics(a.Name, a.Options.IsEnable != nil && *a.Options.IsEnable)
	})

	handleVoid(s, jstorm.UpdateTopology, func(l *leader.Leader, a jstorm.UpdateArgs) error {
		files, err := s.Inbox.TakePackage(a.UploadedLocation, time.Now())
		if err != nil {
			return admission.Invalid(err)
		}
		return l.Updates.Begin(gale.UpdateArgs{Name: a.Name, JSONConf: a.UpdateConf}, files)
	})
	handleVoid(s, jstorm.GrayUpgrade, func(l *leader.Leader, a jstorm.UpgradeArgs) error {
		return l.Updates.Resume(gale.ResumeArgs{Name: a.Name, Next: gale.Selection{Workers: a.Workers, Component: a.Component, Count: a.WorkerNum}})
	})
	handleVoid(s, jstorm.CompleteUpgrade, func(l *leader.Leader, a storm.NameArgs) error { return l.Updates.Resume(gale.ResumeArgs{Name: a.Name}) })
	handleVoid(s, jstorm.RollbackTopology, func(l *leader.Leader, a storm.NameArgs) error { return l.Updates.RollBack(a.Name) })

	drain := func(undo bool) func(*leader.Leader, jstorm.HostArgs) error {
		return func(l *leader.Leader, a jstorm.HostArgs) error {
			_, err := l.Hosts.Drain(gale.DrainArgs{Host: a.Host, Undo: undo})
			return err
		}
	}
	handleVoid(s, jstorm.SetHostInBlackList, drain(false))
	handleVoid(s, jstorm.RemoveHostOutBlackList, drain(true))
}

var errStormsLayout = errors.New("the cluster's state is in Storm's layout, which JStorm's workers cannot read: give it a new " + conf.ZooKeeperRoot.Name)

func (s service) submit(ctx context.Context, l *leader.Leader, a storm.SubmitArgs) (id string, _ error) {
	own, confErr := stormwire.ParseConf(a.JSONConf)
	files, err := s.Inbox.TakePackage(a.UploadedJarLocation, time.Now())
	if err = errors.Join(confErr, err); err == nil && files.Jar.Path == "" {
		err = errors.New("no jar was uploaded")
	}
	if err != nil {
		return "", admission.Invalid(err)
	}
	if conf.Upgrade.Get(own) || conf.HotDeploy.Get(own) {
		// This is no new topology, but a change to one that runs.
		if err := s.Guard(ctx, jstorm.UpdateTopology.Name, a); errors.As(err, new(*storm.NotAliveException)) {
			return "", admission.Invalid(err)
		} else if err != nil {
			return "", err
		}
	}
	if conf.Upgrade.Get(own) {
		first := gale.Selection{
			Workers:   strings.FieldsFunc(strings.Join(conf.UpgradeWorkers.Get(own), ","), func(r rune) bool { return r == ',' || r == ' ' }),
			Component: conf.UpgradeComponent.Get(own), Count: int32(conf.UpgradeWorkerCount.Get(own)),
		}
		top, _ := l.Topologies.Stored(topologies.Ref{Name: a.Name}) // If there is no such topology, the update fails.
		return top.ID, l.Updates.Begin(gale.UpdateArgs{Name: a.Name, Topology: &a.Topology, JSONConf: a.JSONConf, First: first}, files)
	}
	launch := leader.Request{Caller: auth.CallerOf(ctx), Args: a, Files: files, Client: dialect.JStormClient{}}
	if s.Layout.Family() != jvm.JStorm {
		launch.NoJava = errStormsLayout
	} else if s.old {
		launch.NoJava = jvm.ErrOldJStorm
	}
	if conf.HotDeploy.Get(own) {
		old, err := l.Topologies.Stored(topologies.Ref{Name: a.Name})
		if err != nil {
			return "", admission.Invalid(fmt.Errorf("%s is set, but %w", conf.HotDeploy.Name, err))
		}
		launch.Replaces = old.ID
	}
	return l.Submitter.Launch(launch)
}

// restartDrain is how long JStorm pauses the spouts before a restart.
const restartDrain = 5 * time.Second

// restart submits a topology again, under a new id. The old topology keeps running if the new one is refused.
func restart(l *leader.Leader, caller auth.Caller, name, changes string, drain time.Duration) error {
	old, files, err := l.Loader.Running(name)
	if err != nil {
		return err
	}
	args, err := old.SubmitArgs(changes)
	if err != nil {
		return admission.Invalid(err)
	}
	_, err = l.Submitter.Launch(leader.Request{Caller: caller, Owner: old.Base.Owner, Args: args, Files: files, Client: old.Client(), Replaces: old.ID, Drain: drain})
	return err
}

// maxRestartWait bounds a wait during which the client's call stays open.
const maxRestartWait = time.Minute

// rebalance reads from the configuration what JStorm reads: the numbers of workers, ackers and tasks. A change of
// tasks needs a restart.
func rebalance(l *leader.Leader, caller auth.Caller, a jstorm.RebalanceArgs) error {
	top, err := l.Topologies.Stored(topologies.Ref{Name: a.Name})
	if err != nil {
		return err
	}
	asked, err := stormwire.ParseConf(a.Options.Conf)
	if err != nil {
		return admission.Invalid(err)
	}
	options, changes := storm.RebalanceOptions{WaitSecs: a.Options.WaitSecs}, conf.Config{}
	if workers, set := conf.TopologyWorkers.Lookup(asked); set && int32(workers) != top.Base.NumWorkers {
		options.NumWorkers, changes[conf.TopologyWorkers.Name] = new(int32(workers)), workers
	}
	tasks, renumbers := model.TaskIDs(top.Record.Tasks), false
	if ackers, set := conf.TopologyAckerExecutors.Lookup(asked); set && ackers != len(tasks[model.AckerID]) {
		changes[conf.TopologyAckerExecutors.Name], renumbers = ackers, true
	}
	for _, key := range []conf.Key[map[string]int]{conf.SpoutParallelism, conf.BoltParallelism} {
		for component, count := range key.Get(asked) {
			if tasks[component] == nil {
				return admission.Invalid(fmt.Errorf("%s: topology %q has no component %.300q", key.Name, a.Name, component))
			}
			if count != len(tasks[component]) {
				changes[key.Name], renumbers = asked[key.Name], true
			}
		}
	}
	if len(changes) > 0 {
		text, err := changes.MarshalJSON()
		options.TopologyConfOverrides = string(text)
		if err != nil {
			return err
		}
	}
	if !renumbers {
		return l.Lifecycle.Rebalance(a.Name, options)
	}
	drain := restartDrain
	if options.WaitSecs != nil {
		drain = min(time.Duration(*options.WaitSecs)*time.Second, maxRestartWait)
	}
	return restart(l, caller, a.Name, options.TopologyConfOverrides, drain)
}
