//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// system is a stream processor with its settings.
type system struct {
	name     string
	settings conf.Config
	schedule schedule
	// install runs outside the sandbox too, and returns what starts the shape inside.
	install func(b *testing.B) starter
}

// starter returns the daemons, if there are any, once the shape is submitted.
type starter func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process)

var (
	// The JVMs' rates have levelled out by the end of their warm-up.
	jvmSchedule  = schedule{warmUp: 20 * time.Second, interval: 3 * time.Second, count: 3, spare: 6}
	galeSchedule = schedule{warmUp: 2 * time.Second, interval: 3 * time.Second, count: 3, spare: 6}

	gale         = system{"gale", nil, galeSchedule, installGale}
	galeSync     = system{"gale-sync", conf.Config{conf.NettySyncMode.Name: true}, galeSchedule, installGale}
	galeDev      = system{"gale-dev", nil, schedule{warmUp: time.Second / 2, interval: 2 * time.Second / 3, count: 3}, installGaleDev}
	galeJava     = system{"gale-java", nil, jvmSchedule, installGaleJava}
	stormDefault = system{"storm-default", nil, jvmSchedule, installStorm}
	stormTuned   = system{"storm", conf.Config{
		"topology.producer.batch.size":         1000,
		"topology.transfer.batch.size":         1000,
		"topology.transfer.buffer.size":        32768,
		"topology.stats.sample.rate":           0.0005,
		"topology.disable.loadaware.messaging": true,
		"topology.worker.childopts":            "-Xms2g -Xmx2g -XX:+UseParallelGC",
	}, jvmSchedule, installStorm}
	// These belong to the shape, and so gale gets them too.
	tridentSettings = conf.Config{
		"topology.acker.executors":                    1,
		"topology.max.spout.pending":                  4,
		"topology.trident.batch.emit.interval.millis": 1,
	}
	trident     = system{"trident", conf.Merge(stormTuned.settings, tridentSettings), jvmSchedule, installStorm}
	galeTrident = system{galeJava.name, tridentSettings, jvmSchedule, installGaleJava}
	jstormTuned = system{"jstorm", conf.Config{
		"task.msg.batch.size":     500,
		"topology.enable.metrics": false,
		"spout.single.thread":     true,
		"worker.memory.size":      2 << 30,
		"worker.gc.childopts":     "-XX:+UseParallelGC",
	}, jvmSchedule, installJStorm}
	flink = system{"flink", conf.Config{"pipeline.object-reuse": true, "env.java.opts.all": "-Xmx2g -XX:+UseParallelGC"}, jvmSchedule, installFlink}
)

const program = "./integration/bench/program"

func installGale(b *testing.B) starter {
	binary, zookeeper := fixture.ShippedGale(b), fixture.ZooKeeper(b)
	fixture.Build(b, program)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		fixture.StartZooKeeper(b, zookeeper, b.TempDir())
		nimbus, supervisor = startGale(b, binary, "nimbus"), startGale(b, binary, "supervisor")
		submitToGale(o, settings)
		return nimbus, supervisor
	}
}

func installGaleDev(b *testing.B) starter {
	binary := fixture.ShippedGale(b)
	fixture.Build(b, program)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		both := startGale(b, binary, "dev")
		submitToGale(o, settings)
		return both, both
	}
}

// installGaleJava submits the same jar as installStorm does, with the same client.
func installGaleJava(b *testing.B) starter {
	install := fixture.InstallStorm(b)
	start := installGaleForJava(b, install)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		jar := jarOfShapes(b, install.Worker, mainOf(o.shape), "org.apache.storm", settings)
		return submitToLegacy(o, start(), jar)
	}
}

// installGaleForJava returns what starts gale's daemons on an installation of Storm.
func installGaleForJava(b *testing.B, install fixture.StormInstall) func() *fixture.Legacy {
	binary, zookeeper := fixture.ShippedGale(b), fixture.ZooKeeper(b)
	return func() *fixture.Legacy {
		fixture.StartZooKeeper(b, zookeeper, b.TempDir())
		cluster := fixture.LayOutStorm(b, install, "")
		b.Setenv("STORM_HOME", cluster.Home)
		cluster.Nimbus, cluster.Supervisor = startGale(b, binary, "nimbus"), startGale(b, binary, "supervisor")
		awaitSupervisor(b)
		return cluster
	}
}

func awaitSupervisor(b *testing.B) {
	client := nimbusclient.New(conf.Config{})
	defer client.Close()
	fixture.Until(b, "the supervisor has joined", func() bool {
		info, err := storm.GetClusterInfo.Call(b.Context(), client, thrift.Void{})
		return err == nil && len(info.Supervisors) > 0
	})
}

func startGale(b *testing.B, binary, verb string) *fixture.Process {
	dir, yaml := b.TempDir(), ""
	if verb != "dev" {
		yaml = "storm.zookeeper.servers: [127.0.0.1]\nstorm.local.dir: " + dir + "/local\nstorm.log.dir: " + dir + "/logs"
	}
	cmd := exec.Command(binary, verb, "--config", fixture.WriteFile(b, filepath.Join(dir, "storm.yaml"), yaml))
	cmd.Dir = dir
	return fixture.Start(b, verb, cmd)
}

// submitToGale starts the clock once the jar is built, as the peers' program does.
func submitToGale(o observer, settings conf.Config) {
	b, s := o.b, o.shape
	client := nimbusclient.New(conf.Config{})
	defer client.Close()
	bundle, err := submit.Program{
		Package: filepath.Join(fixture.Root(b), program), Output: os.Stderr,
		Args: []string{"-kind", s.Kind, fmt.Sprint("-acked=", s.Acked), fmt.Sprint("-exactly-once=", s.ExactlyOnce), "-dir", s.Dir},
	}.Build(b.Context(), []string{submit.LocalPlatform})
	fixture.Check(b, err)
	defer bundle.Close()
	awaitSupervisor(b)
	atomic.StoreInt64(&o.board.Submitted.N, time.Now().UnixNano())
	fixture.Check(b, bundle.Submit(b.Context(), client, "shape", settings, nil))
}

func installStorm(b *testing.B) starter {
	install, zookeeper := fixture.InstallStorm(b), fixture.ZooKeeper(b)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		jar := jarOfShapes(b, install.Worker, mainOf(o.shape), "org.apache.storm", settings)
		fixture.StartZooKeeper(b, zookeeper, b.TempDir())
		return submitToLegacy(o, fixture.StartStorm(b, install, ""), jar)
	}
}

func installJStorm(b *testing.B) starter {
	install, zookeeper := fixture.InstallJStorm(b), fixture.ZooKeeper(b)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		jar := jarOfShapes(b, install.Classes, mainOf(o.shape), "backtype.storm", settings)
		fixture.StartZooKeeper(b, zookeeper, b.TempDir())
		// Left to itself, the supervisor withdraws its slots when the machine is busy.
		const slots = "supervisor.slots.ports: [6800, 6801]\njstorm.woker.num.auto.adjust: false\n"
		return submitToLegacy(o, fixture.StartJStorm(b, install, slots), jar)
	}
}

func mainOf(s shapes.Shape) string {
	if s.ExactlyOnce {
		return "TridentShape"
	}
	return "StormShapes"
}

// jarOfShapes compiles a main class for the API in a package.
func jarOfShapes(b *testing.B, classes fixture.Java, main, api string, settings conf.Config) string {
	text, err := os.ReadFile("testdata/" + main + ".java")
	fixture.Check(b, err)
	dir := b.TempDir()
	source := fixture.WriteFile(b, filepath.Join(dir, "resources", main+".java"), strings.ReplaceAll(string(text), "org.apache.storm", api))
	writeYAML(b, filepath.Join(dir, "topology.yaml"), settings)
	fixture.Run(b, exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-source", "8", "-target", "8",
		"-cp", classes.ClassPath, "-d", dir, source, "testdata/Board.java"))
	return fixture.Jar(b, dir)
}

func writeYAML(b *testing.B, path string, settings conf.Config) {
	text, err := json.Marshal(settings)
	fixture.Check(b, err)
	fixture.WriteFile(b, path, strings.ReplaceAll(string(text), `":`, `": `))
}

func submitToLegacy(o observer, cluster *fixture.Legacy, jar string) (nimbus, supervisor *fixture.Process) {
	s := o.shape
	// JStorm's Nimbus sometimes cleans away the blobs of a submit that is under way.
	cluster.Nimbus.Until("it accepts the shape", func() bool {
		return fixture.Start(o.b, "client", cluster.Command(jar, "-Dstorm.jar="+jar, mainOf(s), "shape", s.Kind, fmt.Sprint(s.Acked), s.Dir)).Wait() == nil
	})
	return cluster.Nimbus, cluster.Supervisor
}

func installFlink(b *testing.B) starter {
	classes := fixture.Flink(b)
	return func(o observer, settings conf.Config) (nimbus, supervisor *fixture.Process) {
		java := classes.Compile(b, "testdata/FlinkShapes.java", "testdata/Board.java")
		writeYAML(b, filepath.Join(o.shape.Dir, "config.yaml"), settings)
		args := append(strings.Fields(settings["env.java.opts.all"].(string)), "-cp", java.ClassPath, "FlinkShapes", o.shape.Kind, o.shape.Dir, fmt.Sprint(o.shape.ExactlyOnce))
		atomic.StoreInt64(&o.board.Submitted.N, time.Now().UnixNano())
		fixture.Start(b, "flink", exec.Command("java", args...))
		return nil, nil
	}
}

// settingsFor adds what the shape itself prescribes.
func (s system) settingsFor(shape shapes.Shape) conf.Config {
	settings := shape.Settings()
	maps.Copy(settings, s.settings)
	return settings
}
