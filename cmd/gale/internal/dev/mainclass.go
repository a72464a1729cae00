package dev

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const localSlots = 8

// LocalRun says how a main class runs under gale local.
type LocalRun struct {
	// TTL limits the run, unless it is 0.
	TTL time.Duration
	// AfterReturn counts TTL as Storm does: from the return of the main class, and also if it is 0.
	AfterReturn bool
	// JavaDebug, if not empty, has the options of the debugging agent for the JVM that runs the tasks.
	JavaDebug string
}

// RunMainClass is gale local for Java. It runs a main class against a temporary cluster, and prints the workers' logs.
// So all that the class does through Storm's client works: several submits, blobs, Trident's ZooKeeper and DRPC.
//
// The run lasts until ctx ends, or for its TTL, or until the class has returned and no topology is left. It
// fails if the class does, or if a task has crashed.
func RunMainClass(ctx context.Context, launcher mainclass.Launcher, args []string, run LocalRun) error {
	submission, err := launcher.Prepare(args)
	if err != nil {
		return err
	}
	cfg, err := localConf(submission)
	if err != nil {
		return err
	}
	if run.JavaDebug != "" {
		// Only one JVM can have the debugger's port, and it must not be replaced while it is at a breakpoint.
		const day = int64(24 * 60 * 60)
		launcher.Sources.Options = append(slices.Clone(launcher.Sources.Options), conf.TopologyWorkers.Name+"=1")
		cfg = conf.Merge(cfg, conf.Config{
			"worker.childopts":                    "-Xmx%HEAP-MEM%m -agentlib:jdwp=" + run.JavaDebug,
			conf.SupervisorWorkerTimeoutSecs.Name: day,
		})
	}
	dir, err := os.MkdirTemp("", "gale-local-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The logs are followed to the end, since tasks print as they close.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { followWorkerLogs(following, dir, launcher.Stdout) })
	defer follower.Wait()
	defer stopFollowing()

	var crashed error
	use := func(ctx context.Context, cfg conf.Config, nimbus *nimbusclient.Client) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		startTTL := func() { time.AfterFunc(run.TTL, cancel) }
		launcher.OnReturn, launcher.ServerClassPath = func() {}, true
		if run.AfterReturn {
			launcher.OnReturn = startTTL
		} else if run.TTL > 0 {
			startTTL()
		}
		launcher.Sources.Options = slices.Concat(launcher.Sources.Options, clientOptions(cfg))
		err := launcher.Run(ctx, args)
		if ctx.Err() != nil {
			err = nil
		} else if err == nil {
			launcher.OnReturn()
		}
		for running := err == nil; running; running = running && backoff.Sleep(ctx, crashPollInterval) {
			running = noteCrashes(ctx, nimbus, &crashed)
		}
		return err
	}
	err = Run(ctx, Options{Conf: cfg, Dir: dir, use: use, Stdout: launcher.Stderr, Stderr: launcher.Stderr})
	return errors.Join(err, crashed)
}

const crashPollInterval = 200 * time.Millisecond

// noteCrashes sets crashed if a task has crashed, and reports whether any topology may still run.
func noteCrashes(ctx context.Context, nimbus thrift.Caller, crashed *error) (running bool) {
	all, err := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
	for _, t := range all {
		reports, _ := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: t.Name}) // It may have been killed meanwhile.
		for _, r := range reports {
			for i := 0; r.Stats != nil && i < len(r.Stats.Tasks); i++ {
				if task := r.Stats.Tasks[i]; task.Restarts > 0 {
					*crashed = fmt.Errorf("%q of %s has crashed; the log above has the exception", task.Component, t.Name)
				}
			}
		}
	}
	return err != nil || len(all) > 0
}

// localConf returns the configuration of a cluster on free ports. Of the user's storm.yaml, which describes a real
// cluster, it takes only where Java and Storm are installed.
func localConf(s runtimes.Submission) (conf.Config, error) {
	ports, err := freePorts(5 + localSlots)
	if err != nil {
		return nil, err
	}
	cfg := conf.Merge(conf.Defaults(), conf.Config{
		conf.NimbusThriftPort.Name: ports[0], conf.UIPort.Name: int64(0),
		conf.DRPCPort.Name: ports[1], conf.DRPCInvocationsPort.Name: ports[2], conf.DRPCHTTPPort.Name: ports[3],
		conf.NimbusStormPort.Name: ports[4], conf.SupervisorSlotsPorts.Name: ports[5:],
	})
	for _, key := range []string{conf.RuntimeHomes.Name, conf.RuntimeDir.Name, conf.RuntimeJavaHomes.Name, conf.WorkerClassPaths.Name} {
		if v := s.Conf[key]; v != nil {
			cfg[key] = v
		}
	}
	if jvm.Family(s.Install.Runtime) == jvm.JStorm {
		cfg[conf.Dialect.Name] = conf.JStormDialect
	}
	return cfg, nil
}

func freePorts(n int) (ports []any, _ error) {
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, int64(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// clientOptions send Storm's client, and the topology's own clients, to the temporary cluster and to no other.
func clientOptions(cfg conf.Config) (options []string) {
	for key, value := range runtimes.RouteTo(conf.NimbusThriftPort.Get(cfg)) {
		options = append(options, key+"="+value)
	}
	hosts := `=["` + loopback + `"]`
	return append(options,
		conf.ZooKeeperServers.Name+hosts, fmt.Sprint(conf.ZooKeeperPort.Name, "=", conf.ZooKeeperPort.Get(cfg)),
		conf.ZooKeeperRoot.Name+"="+conf.ZooKeeperRoot.Get(cfg),
		"transactional.zookeeper.servers"+hosts, fmt.Sprint("transactional.zookeeper.port=", conf.ZooKeeperPort.Get(cfg)),
		conf.DRPCServers.Name+hosts, fmt.Sprint(conf.DRPCPort.Name, "=", conf.DRPCPort.Get(cfg)),
		fmt.Sprint(conf.DRPCInvocationsPort.Name, "=", conf.DRPCInvocationsPort.Get(cfg)))
}
