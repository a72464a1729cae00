package jvm

import (
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func TestDevKeepsStormsWorkersAndTheirSecretsClosed(t *testing.T) {
	gale, runtimes, worker, jdk8 := fixture.Gale(t), installed(t), fixture.StormWorker(t), fixture.JDK8(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+"gale.runtime.dir: "+runtimes+"\ngale.runtime.java.homes: {storm@1: "+jdk8+"}\n")
		fixture.Check(t, os.MkdirAll(home+"/dev/zookeeper", 0o755))
		s := newInstallation(t, gale, home)
		t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
		jar := buildJar(t, worker, "org.apache.storm", "Numbers.java")
		s.start("dev", "--dir", "dev").UntilPrinted("Nimbus is ready")
		info, err := os.Stat(home + "/dev/zookeeper")
		fixture.Check(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("ZooKeeper's folder, which has the credentials, has the mode %v", info.Mode())
		}

		for name, runtime := range map[string]string{"two": "storm@2.8.3", "one": "storm@1.2.4"} {
			s.want("", "jar", jar, "Numbers", s.results, name+":2", "-c", "gale.runtime="+runtime, "-c", "db.pwd=hush")
			s.untilCounted(name, "counter")
			if exposed := fixture.ExposedListeners(t); len(exposed) > 0 {
				t.Errorf("with the workers of %s, something listens on %v", runtime, exposed)
			}
			log := fixture.Run(t, s.command("logs", name, "--search", "db.pwd"))
			if strings.Contains(log, "hush") || !strings.Contains(log, "db.pwd") {
				t.Errorf("the log of %s shows the password, or lacks the configuration:\n%s", runtime, log)
			}
			s.kill(name)
		}
	})
}
