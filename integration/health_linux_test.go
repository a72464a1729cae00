package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const faultyProgram = "./integration/internal/faulty"

// faultyCases give, for each mode, what gale health must eventually report.
var faultyCases = map[string]struct {
	level   gale.Level
	pattern string
	windows bool
	options []string
}{
	"sound":     {level: gale.OK, pattern: `^OK`, windows: true},
	"idle":      {level: gale.OK, pattern: `^OK`, windows: true},
	"finite":    {level: gale.OK, pattern: `^OK`, windows: true},
	"hang":      {level: gale.Critical, pattern: `"work" \(task \d+ on \S+\) has been in one call .* time.Sleep, called by main.query\n(?s:.*)faulty/main.go:\d+`},
	"hang-open": {level: gale.Critical, pattern: `"source" .* has been in Open .* called by main.connect\n`, windows: true},
	"hang-ack":  {level: gale.Critical, pattern: `"source" .* has been in one call .* called by main.connect\n(?s:.*)Ack`},
	"fail":      {level: gale.Critical, pattern: `tuples of "work" have failed: the database refuses the password`},
	"forget":    {level: gale.Critical, pattern: `have timed out; "work" keeps them`},
	"panic":     {level: gale.Critical, pattern: `rolled back \d+ times .*index out of range`, windows: true, options: []string{"gale.exactly.once=true"}},
	"exit":      {level: gale.Critical, pattern: `workers have ended \d+ times .* 3`},
	"flaky":     {level: gale.Warning, pattern: `"work" crashed .* the connection was reset`},
	"reject":    {level: gale.Warning, pattern: `"work" has had \d+ dead letters`},
	"late":      {level: gale.Warning, pattern: `"windows" has had \d+ late record`, windows: true},
	"same-time": {level: gale.Warning, pattern: `the watermark of "windows" has stood at 2023`, windows: true},
	"future":    {level: gale.Warning, pattern: `the watermark of "\w+" is 59 min ahead`, windows: true, options: []string{"gale.event.time.max.ahead.ms=7200000"}},
}

func (c *testCluster) submitFaulty(mode string, windows bool, options ...string) {
	args := []string{"submit", filepath.Join(c.dir, fmt.Sprint("faulty-", windows, ".jar")), mode, "-c", "faulty.mode=" + mode, "-c", "topology.message.timeout.secs=5"}
	for _, option := range options {
		args = append(args, "-c", option)
	}
	c.run(args...)
}

func (c *testCluster) packFaulty() {
	c.run("pack", faultyProgram, filepath.Join(c.dir, "faulty-false.jar"))
	c.run("pack", faultyProgram, filepath.Join(c.dir, "faulty-true.jar"), "--", "windows")
}

func (c *testCluster) untilCondition(name string, level gale.Level, pattern string) {
	c.t.Helper()
	var text string
	defer func() { c.t.Log(text) }()
	fixture.Until(c.t, fmt.Sprintf("%s is %s with %q", name, level, pattern), func() bool {
		var status int
		status, text = c.health(name)
		return status == int(level) && regexp.MustCompile(pattern).MatchString(text)
	})
}

func TestHealthNamesEachFault(t *testing.T) {
	fixture.Build(t, faultyProgram)
	withCluster(t, func(c *testCluster) {
		var ports []string
		for i := range len(faultyCases) {
			ports = append(ports, fmt.Sprint(6720+i))
		}
		fixture.Start(t, "supervisor", c.command("supervisor", "-c", "storm.local.dir=supervisor2", "-c", "supervisor.slots.ports=["+strings.Join(ports, ",")+"]"))
		c.untilSupervisors(3)
		c.packFaulty()
		// The cases mostly wait, so they all run at once. t.Parallel would limit them to the number of cores.
		var all sync.WaitGroup
		start := func(name string, test func(c *testCluster)) {
			all.Go(func() {
				t.Run(name, func(t *testing.T) {
					own := *c
					own.t = t
					test(&own)
				})
			})
		}
		for mode, want := range faultyCases {
			start(mode, func(c *testCluster) {
				c.submitFaulty(mode, want.windows, want.options...)
				c.untilCondition(mode, want.level, want.pattern)
				fixture.Until(c.t, "the doctor agrees", func() bool {
					report := c.run("doctor", mode, "--watch", "2s")
					if want.level == gale.OK {
						return strings.Contains(report, "is healthy")
					}
					if want.level == gale.Critical && strings.Contains(report, "gale scale") {
						c.t.Fatalf("the doctor prescribes tasks:\n%s", report)
					}
					return strings.Contains(report, "is "+want.level.String())
				})
				c.run("kill", mode, "-w", "0")
			})
		}
		start("full-disk", fillCheckpointDisk)
		all.Wait()
	})
}

func fillCheckpointDisk(c *testCluster) {
	disk := c.t.TempDir()
	fixture.Check(c.t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"))
	defer func() { fixture.Check(c.t, unix.Unmount(disk, unix.MNT_DETACH)) }()
	c.submitFaulty("full-disk", true, "gale.checkpoint.dir="+disk)
	c.untilCondition("full-disk", gale.OK, `^OK`)
	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		c.t.Fatalf("the disk is not full: %v", err)
	}
	c.untilCondition("full-disk", gale.Critical, `no space left on device`)
	fixture.Check(c.t, os.Remove(filler))
	c.untilCondition("full-disk", gale.Warning, `rolled back`)
	c.run("kill", "full-disk", "-w", "0")
}

func TestHealthThroughAFailoverAndADeadHost(t *testing.T) {
	fixture.Build(t, faultyProgram)
	withCluster(t, func(c *testCluster) {
		c.supervisors[1].Kill()
		c.untilSupervisors(1)
		c.packFaulty()
		c.submitFaulty("flaky", true)
		var history gale.History
		untilHistory := func(what string, holds func() bool) {
			fixture.Until(t, what, func() bool {
				health, err := gale.GetHealth.Call(t.Context(), c.client, storm.NameArgs{Name: "flaky"})
				if err != nil {
					return false
				}
				// A count that Nimbus has shown for under a second may not be stored yet, but the worker still has it.
				if now := health.History; health.Condition.Activity != gale.Unreported && (now.Rollbacks < history.Rollbacks || now.Restarts["work"] < history.Restarts["work"]) {
					t.Fatalf("the history was %+v, and is %+v", history, now)
				} else if now.Rollbacks >= history.Rollbacks {
					history = now
				}
				return health.Condition.Activity != gale.Unreported && holds()
			})
		}
		untilHistory("it has rolled back", func() bool { return history.Rollbacks > 0 && history.Restarts["work"] > 0 })
		fixture.Check(t, syscall.Kill(c.workers("supervisor0")[0], syscall.SIGKILL))
		before := history.Rollbacks
		untilHistory("the next worker has rolled back", func() bool { return history.WorkerExits == 1 && history.Rollbacks > before })
		c.nimbus.Kill()
		c.startNimbus()
		untilHistory("the next Nimbus has the counts", func() bool { return history.WorkerExits == 1 })

		workers := c.workers("supervisor0")
		c.supervisors[0].Kill()
		c.untilCondition("flaky", gale.Critical, `UNKNOWN: flaky: the figures of the worker on \S+ are \d+ s old`)
		fixture.Check(t, syscall.Kill(workers[0], syscall.SIGKILL))
		c.untilCondition("flaky", gale.Critical, `CRITICAL: flaky: (the worker on \S+ has not been heard from|it has no worker)`)
	})
}
