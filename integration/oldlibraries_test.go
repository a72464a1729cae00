package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const (
	// stormJSSpout takes two seconds for its activation, if it gets one.
	stormJSSpout = `
const spout = new (require('./storm').Spout)();
let state = 'never-activated', emitted = false;
spout.activate = done => setTimeout(() => { state = 'activated'; done(); }, 2000);
spout.deactivate = done => { spout.log('deactivated'); done(); };
spout.ack = (id, done) => { spout.log('acked-' + id); done(); };
spout.nextTuple = done => {
  if (!emitted) spout.emit({tuple: [state], id: 'one'}, () => {});
  emitted = true;
  setTimeout(done, 20);
};
spout.run();`
	nodeStormSpout = `
const storm = require('node-storm');
let emitted = false;
const spout = storm.spout(function (sync) {
  if (!emitted) this.emit(['never-activated'], {id: 'one'});
  emitted = true;
  setTimeout(sync, 20);
}).declareOutputFields(['state']);
spout.on('ack', m => { spout.collector.log('acked-' + m.id); spout.collector.sync(); });
const builder = storm.topologybuilder();
builder.setSpout('source', spout);
storm.submit(builder.createTopology(), {});`
	// These are appended to a spout, and have it write without a command.
	earlyEmit = `
spout.initialize = (conf, context, done) => { done(); spout.emit({tuple: ['early']}, () => {}); };`
	loggingTimer = `
setInterval(() => spout.log('alive'), 100);`
	printingTimer = `
setInterval(() => console.log('alive'), 100);`
	loggedSpout = `
spouts: [{id: source, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[node, spout.js], [state]]}]
bolts: [{id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: source, to: log, grouping: {type: SHUFFLE}}]`
)

func TestSpoutsOnOldAndNewJavaScriptLibraries(t *testing.T) {
	gale, current, modules := fixture.Gale(t), fixture.StormMultilang(t), fixture.NodeModules(t, "node-storm@0.0.1")
	old := filepath.Join(fixture.Maven(t, "multilang-1.0", fixture.Artifact{ID: "org.apache.storm:multilang-javascript:1.0.6"}), "multilang-javascript-1.0.6.jar")
	for name, c := range map[string]struct{ jar, script, state string }{
		"storm.js 1.0": {old, stormJSSpout, "never-activated"},
		"storm.js 2":   {current.Path("multilang-javascript"), stormJSSpout, "activated"},
		"node-storm":   {"", nodeStormSpout, "never-activated"},

		"an early emit":       {old, stormJSSpout + earlyEmit, "never-activated"},
		"a timer that logs":   {old, stormJSSpout + loggingTimer, "never-activated"},
		"a timer that prints": {"", nodeStormSpout + printingTimer, "never-activated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			fixture.WriteFile(t, dir+"/resources/spout.js", c.script)
			if c.jar != "" {
				fixture.Unzip(t, c.jar, "resources", dir)
			} else {
				fixture.Check(t, os.Symlink(modules+"/node_modules", dir+"/resources/node_modules"))
			}
			// The time-out is longer than the test waits, since these libraries must not cost it.
			file := fixture.WriteFile(t, dir+"/topology.flux", "config: {topology.subprocess.timeout.secs: 3600}"+loggedSpout)
			local := fixture.Start(t, "gale local", exec.Command(gale, "local", file))
			local.UntilPrinted("acked-one")
			local.Signal(os.Interrupt)
			fixture.Check(t, local.Wait())
			wantMatch(t, local.Output(), `source: source:\d+, stream: default, \[\W*`+c.state)
			if out := local.Output(); strings.Contains(out, "deactivated") != (c.state == "activated") || strings.Contains(out, "ERROR") {
				t.Errorf("the run printed:\n%s", out)
			}
		})
	}
}
