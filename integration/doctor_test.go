package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/storm"
)

const patientProgram = "./integration/internal/patient"

// doctorCase is one run of the patient topology, with the load that is offered to it.
type doctorCase struct {
	*testCluster
	name, log string
	rate      atomic.Int64
}

func TestDoctorPlanAndAutoscaling(t *testing.T) {
	fixture.Slow(t, "test-extended")
	binary, zookeeper := fixture.Gale(t), fixture.ZooKeeper(t)
	fixture.Build(t, patientProgram)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: binary, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}
		defer c.client.Close()
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), "storm.zookeeper.servers: [127.0.0.1]\n")
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		c.startNimbus()
		// Workers reach each other through a proxy, which adds latency.
		var ports []string
		for port := 6700; port < 6720; port++ {
			ports = append(ports, fmt.Sprint(port))
			startDelayProxy(t, fmt.Sprint("127.0.0.2:", port), fmt.Sprint("127.0.0.1:", port))
		}
		fixture.Start(t, "supervisor", c.command("supervisor", "-c", conf.BindHost.Name+"=127.0.0.1", "-c", "storm.local.hostname=127.0.0.2",
			"-c", "storm.local.dir=supervisor", "-c", "supervisor.slots.ports=["+strings.Join(ports, ",")+"]"))
		c.untilSupervisors(1)
		c.run("pack", patientProgram, filepath.Join(c.dir, "patient.jar"))

		// The cases mostly wait, so they all run at once. t.Parallel would limit them to the number of cores.
		var all sync.WaitGroup
		for name, test := range doctorCases {
			all.Go(func() {
				t.Run(name, func(t *testing.T) {
					own := *c
					own.t = t
					test(&doctorCase{testCluster: &own, name: name, log: filepath.Join(c.dir, name+".log")})
				})
			})
		}
		all.Wait()
	})
}

var doctorCases = map[string]func(*doctorCase){
	"healthy": func(p *doctorCase) {
		p.submit(20, "patient.millis=2")
		p.untilReport(`is healthy`)
		var size advice.Plan
		p.runJSON(&size, "plan", p.name, "--rate", "1000", "--watch", "3s")
		// A sleep may take longer than it should, but never less.
		if work := size.Components[slices.IndexFunc(size.Components, func(s advice.Size) bool { return s.ID == "work" })]; work.Tasks < 3 || work.CostMicros < 2000 {
			p.t.Errorf("the plan is %+v", size)
		}
		p.apply(size.Command)
		p.untilReport(`is healthy`)
		for _, wrong := range [][2]string{{"typo=2", `no spout or bolt "typo"`}, {"work=0", "COMPONENT=TASKS"}, {"work=65536", "passes the limit"}} {
			out, _ := fixture.Try(p.t, p.cli("scale", p.name, wrong[0]))
			wantMatch(p.t, out, wrong[1])
		}
	},
	"computing": func(p *doctorCase) {
		p.submit(30, "patient.work=compute", "patient.millis=50")
		p.applyFinding(advice.CPUBound, `needs \d+ tasks for the \d+`)
	},
	"waiting": func(p *doctorCase) {
		p.submit(40, "patient.millis=50")
		p.applyFinding(advice.Waiting, `time.Sleep, called by main.askDatabase`)
	},
	"bounded": func(p *doctorCase) {
		p.submit(40, "patient.millis=50", "topology.max.task.parallelism=1", "gale.autoscale.max.tasks=4", "gale.autoscale.window.secs=2", "topology.message.timeout.secs=600")
		if f := p.untilReport(`allows it only 1`, advice.Waiting); f.Command != "" || len(p.steps()) > 0 {
			p.t.Errorf("the command is %q, and the steps are %q", f.Command, p.steps())
		}
	},
	"skewed": func(p *doctorCase) {
		p.submit(100, "patient.millis=20", "patient.hot=7", `gale.tasks={"work": 4}`, "topology.message.timeout.secs=600")
		p.untilReport(`The key "<popular>" is \d\d% of that task's tuples(?s:.*)two stages`, advice.Skew)
	},
	"low-limit": func(p *doctorCase) {
		p.submit(100, "patient.work=later", "patient.millis=100", "topology.max.spout.pending=2")
		p.applyFinding(advice.PendingLow, `limit of 2 `)
	},
	"overloaded": func(p *doctorCase) {
		p.submit(400, "patient.millis=20", "topology.message.timeout.secs=4")
		p.untilReport(`waits for an outside system`, advice.Waiting)
	},
	"stuck": func(p *doctorCase) {
		p.submit(20, "patient.millis=3600000")
		p.untilReport(`"work" \(task \d+ on .*\) has been in one call(?s:.*)main.askDatabase\n\s+\S+main.go:\d+`, topologyhealth.Stuck)
	},
	"forgetful": func(p *doctorCase) {
		p.submit(50, "patient.work=forget", "topology.message.timeout.secs=2")
		p.untilReport(`"work" keeps tuples`, advice.NeverAcked)
	},
	"idle-readers": func(p *doctorCase) {
		p.submit(20, `gale.tasks={"source": 3}`)
		p.applyFinding(advice.IdleSpoutTask, `3 tasks for 1 partition`)
	},
	"slow-reader": func(p *doctorCase) {
		p.submit(200, "patient.read.millis=50")
		p.untilReport(`reads more slowly(?s:.*)add partitions`, advice.SlowSpout)
	},
	"sync": func(p *doctorCase) {
		p.submit(50, "patient.padding=140000", "topology.workers=2", "topology.acker.executors=0", conf.NettySyncMode.Name+"=true")
		p.applyFinding(advice.SyncMode, `wait for a confirmation`)
	},
	"crashing": func(p *doctorCase) {
		p.submit(1, "patient.work=crash")
		p.untilReport(`no such table: orders`, topologyhealth.CrashLoop)
	},
	"exiting": func(p *doctorCase) {
		p.submit(1, "patient.work=exit")
		p.untilReport(`the licence has expired`, topologyhealth.CrashLoop)
	},
	"limited": func(p *doctorCase) {
		wantMatch(p.t, p.run("plan", "--rate", "5000", patientProgram), `source +5000 +- +1 +10\n`, `work +5000 +- +1 +3\n`, `JStorm's rules of thumb`)
		p.startFeeding(100)
		p.run("submit", patientProgram, p.name, "-c", "patient.log="+p.log, "-c", `gale.tasks={"work": 2}`, "-c", "topology.message.timeout.secs=600", "--", "limited")
		began := time.Now()
		p.untilReport(`held to 20 tuples a second`, advice.AtMaxRate)
		if n := p.countMarks(".arrived"); float64(n) > 20*time.Since(began).Seconds()+20 {
			p.t.Errorf("%d tuples were executed in %v", n, time.Since(began))
		}
		wantMatch(p.t, p.run("plan", p.name, "--rate", "5000", "--watch", "2s"), `For 20 tuples a second`, `"work" bears at most 20`)
	},
	"scaled": func(p *doctorCase) {
		p.submit(25, "patient.millis=50", `gale.tasks={"work": 2}`, "gale.autoscale.max.tasks=12", "gale.autoscale.window.secs=4")
		p.untilReport(`is healthy`)
		for _, phase := range []struct{ rate, least, most int64 }{{100, 6, 12}, {25, 1, 4}} {
			before := p.steps()
			p.rate.Store(phase.rate)
			p.nimbus.Until("the bolt fits its load", func() bool { n := p.workTasks(); return phase.least <= n && n <= phase.most })
			p.untilReport(`is healthy`)
			if n := len(p.steps()) - len(before); n > 3 {
				p.t.Errorf("it took %d steps: %q", n, p.steps())
			}
		}
		p.rate.Store(0)
		p.nimbus.Until("every record has arrived and is acked", func() bool {
			log, _ := os.ReadFile(p.log)
			return p.countMarks("") == len(log) && p.countMarks(".arrived") == len(log)
		})
	},
	"futile": func(p *doctorCase) {
		p.submit(50, "patient.work=queue", "patient.millis=50", "topology.max.spout.pending=40", "gale.autoscale.max.tasks=4", "gale.autoscale.window.secs=4")
		p.nimbus.Until("a step is undone", func() bool { return len(p.steps()) == 2 && p.workTasks() == 1 })
		wantMatch(p.t, strings.Join(p.steps(), "\n"), `goes from 1 to 4 tasks(?s:.*)no quicker with 4 tasks than with 1`)
	},
	"cluster": func(p *doctorCase) {
		wantKinds := func(cmd *exec.Cmd, want ...advice.Kind) {
			fixture.Until(p.t, fmt.Sprint("the doctor finds ", want), func() bool {
				var report advice.Report
				again := exec.Command(cmd.Path, cmd.Args[1:]...)
				again.Dir = p.dir
				fixture.Check(p.t, json.Unmarshal([]byte(fixture.Run(p.t, again)), &report))
				// These depend on the machine that runs the test.
				kinds := slices.DeleteFunc(kindsOf(report), func(k advice.Kind) bool {
					return (k == advice.FullDisk || k == advice.FewDescriptors || k == advice.ManySlots) && !slices.Contains(want, k)
				})
				return slices.Equal(kinds, want)
			})
		}
		wantKinds(p.cli("doctor", "--json"))
		wantKinds(p.cli("doctor", "--json", "-c", "storm.zookeeper.port=2999", "-c", "supervisor.slots.ports=[40000]"), advice.SlowZooKeeper, advice.FewPorts)
		home := p.t.TempDir()
		fixture.WriteFile(p.t, filepath.Join(home, "conf", "storm.yaml"), "")
		storm := fixture.WriteFile(p.t, filepath.Join(home, "bin", "storm"), "")
		fixture.Check(p.t, os.Remove(storm))
		fixture.Check(p.t, os.Symlink(p.gale, storm))
		wantKinds(exec.Command("sh", "-c", `ulimit -n 1024; exec "$0" doctor --json -c storm.local.dir="$1/data" -c storm.log.dir="$PWD"`, storm, home), advice.FewDescriptors, advice.InsideInstall)
	},
}

// startFeeding makes the log grow until the test ends.
func (p *doctorCase) startFeeding(rate int64) {
	p.rate.Store(rate)
	fixture.WriteFile(p.t, p.log, "")
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for size, last := 0.0, time.Now(); p.t.Context().Err() == nil; {
			now := <-time.After(10 * time.Millisecond)
			size, last = size+float64(p.rate.Load())*now.Sub(last).Seconds(), now
			if err := os.Truncate(p.log, int64(size)); err != nil {
				p.t.Error(err)
			}
		}
	})
	p.t.Cleanup(func() {
		feeding.Wait()
		p.run("kill", p.name, "-w", "0")
	})
}

func (p *doctorCase) submit(rate int64, options ...string) {
	args := []string{"submit", filepath.Join(p.dir, "patient.jar"), p.name, "-c", "patient.log=" + p.log}
	for _, option := range options {
		args = append(args, "-c", option)
	}
	p.startFeeding(0)
	p.run(args...)
	p.rate.Store(rate)
}

func (p *doctorCase) countMarks(suffix string) int {
	marks, _ := os.ReadFile(p.log + suffix)
	return bytes.Count(marks, []byte{1})
}

func (p *doctorCase) runJSON(result any, args ...string) {
	p.t.Helper()
	fixture.Check(p.t, json.Unmarshal([]byte(p.run(append(args, "--json")...)), result))
}

func kindsOf(r advice.Report) (kinds []advice.Kind) {
	for _, f := range r.Findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// untilReport waits until the doctor's findings have exactly these kinds, and returns the first finding.
func (p *doctorCase) untilReport(pattern string, want ...advice.Kind) advice.Finding {
	p.t.Helper()
	var report advice.Report
	defer func() { p.t.Log(report) }()
	fixture.Until(p.t, fmt.Sprintf("the doctor finds %v and says %q", want, pattern), func() bool {
		out, err := fixture.Try(p.t, p.cli("doctor", p.name, "--watch", "3s", "--json"))
		report = advice.Report{Summary: out}
		return err == nil && json.Unmarshal([]byte(out), &report) == nil &&
			slices.Equal(slices.DeleteFunc(kindsOf(report), isPast), want) && regexp.MustCompile(pattern).MatchString(report.String())
	})
	return append(slices.DeleteFunc(report.Findings, func(f advice.Finding) bool { return isPast(f.Kind) }), advice.Finding{})[0]
}

// isPast matches the warnings that stay for some minutes after their cause is fixed.
func isPast(k advice.Kind) bool { return k == topologyhealth.Failing || k == topologyhealth.Errors }

// apply runs a command as a user would paste it.
func (p *doctorCase) apply(command string) {
	p.t.Helper()
	cmd := exec.Command("sh", "-c", `gale() { "$0" "$@"; }; `+command+" -w 0", p.gale)
	cmd.Dir = p.dir
	fixture.Run(p.t, cmd)
}

func (p *doctorCase) applyFinding(kind advice.Kind, pattern string) {
	p.t.Helper()
	p.apply(p.untilReport(pattern, kind).Command)
	p.untilReport(`is healthy`)
}

func (p *doctorCase) steps() []string {
	return regexp.MustCompile(`autoscaling.* topology=`+p.name+`-.*`).FindAllString(p.nimbus.Output(), -1)
}

func (p *doctorCase) workTasks() (n int64) {
	info, err := storm.GetTopologyInfoByName.Call(p.t.Context(), p.client, storm.NameArgs{Name: p.name})
	fixture.Check(p.t, err)
	for _, e := range info.Executors {
		if e.ComponentID == "work" {
			n++
		}
	}
	return n
}

// startDelayProxy starts a proxy that delays each answer by 50 ms.
func startDelayProxy(t *testing.T, from, to string) {
	listener, err := net.Listen("tcp", from)
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", to)
				if err != nil {
					return
				}
				go func() {
					defer far.Close()
					_, _ = io.Copy(far, near)
				}()
				_, _ = io.Copy(delayedWriter{near}, far)
			}()
		}
	}()
}

type delayedWriter struct{ to io.Writer }

func (l delayedWriter) Write(data []byte) (int, error) {
	<-time.After(50 * time.Millisecond)
	return l.to.Write(data)
}
