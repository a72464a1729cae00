package jvm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const javaFlux = `name: words
config: {topology.debug: false}
spouts: [{id: names, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: names, to: log, grouping: {type: SHUFFLE}}]
`

func TestHostRunsStormLocalThroughALink(t *testing.T) {
	fixture.Slow(t, "test-java")
	gale, install, flux := fixture.Gale(t), fixture.InstallStorm(t), fixture.StormMultilang(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", "")
		fixture.Check(t, os.Mkdir(home+"/bin", 0o755))
		for link, target := range map[string]string{
			"bin/storm": gale, "lib": filepath.Dir(install.Daemons.ClassPath), "lib-worker": filepath.Dir(install.Worker.ClassPath),
		} {
			fixture.Check(t, os.Symlink(target, filepath.Join(home, link)))
		}
		classes := filepath.SplitList(install.Daemons.Compile(t, "testdata/LocalMains.java").ClassPath)[0]
		fixture.Unzip(t, flux.Path("flux-core"), "org", classes)
		fixture.Unzip(t, flux.Path("flux-wrappers"), "org", classes)
		jar := fixture.Jar(t, classes)
		storm := newInstallation(t, home+"/bin/storm", home)

		// Each of these runs must end by itself.
		storm.want(`arguments: \[-v, --from, earliest\].*Listening for transport dt_socket.*a word has arrived`,
			"local", jar, "LocalMains$Submits", "-v", "--from", "earliest", "--java-debug", "transport=dt_socket,server=y,suspend=n,address=localhost:0")
		storm.wantRefusal("told to fail", "local", jar, "LocalMains$Fails")
		storm.want("the cluster is left open", "local", jar, "LocalMains$OwnCluster", "left open", "--local-ttl", "1")
		newInstallation(t, gale, home, "STORM_HOME="+home).want("the cluster is closed", "local", jar, "LocalMains$OwnCluster", "closed")

		storm.start("local", jar, "org.apache.storm.flux.Flux", "--local-ttl", "600", fixture.WriteFile(t, home+"/words.flux", javaFlux)).UntilPrinted(`source: names:\d+`)
	})
}
