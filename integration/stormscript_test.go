package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// reportingJava prints its arguments, each in brackets, and what it has inherited.
const reportingJava = `#!/bin/sh
for arg; do printf '[%s]' "$arg"; done
echo "script=$FROM_SCRIPT ini=$FROM_INI files=$(ulimit -n) umask=$(umask) left=$GALE_ENV_SOURCED$GALE_ENV_SCRIPT."`

const stormEnvScript = `export JAVA_HOME="$STORM_BASE_DIR/jdk" FROM_INI=overridden FROM_SCRIPT="${FROM_SCRIPT}x"
export STORM_JAR_JVM_OPTS='-Da="b c"' STORM_EXT_CLASSPATH=/ext STORM_EXT_CLASSPATH_DAEMON=/daemon STORM_SUPERVISOR_LOG_FILE=own.log
ulimit -n 777
umask 027
`

// TestTheLinkDoesWhatStormsScriptDoes has the command lines that the script of Storm 2.8.3 builds for the same installation.
func TestTheLinkDoesWhatStormsScriptDoes(t *testing.T) {
	gale := fixture.Gale(t)
	fixture.Sandbox(t, func() {
		home, user := filepath.Join(t.TempDir(), "apache storm"), t.TempDir()
		for name, text := range map[string]string{
			"lib/storm-client-2.8.3.jar": "", "lib/storm-server-2.8.3.jar": "", "lib-worker/storm-client-2.8.3.jar": "", "extlib/README": "",
			"bin/README": "", "a.jar": "", "b.jar": "", "jdk/bin/java": reportingJava,
			"conf/storm.yaml": "", "conf/storm-env.sh": stormEnvScript, "conf/storm_env.ini": "[environment]\r\nFROM_INI: a;b\r\n",
			"saved/storm.yaml": "own: saved", "saved/storm-env.sh": "\ufeff" + strings.ReplaceAll(stormEnvScript, "\n", "\r\n"),
		} {
			fixture.WriteFile(t, filepath.Join(home, name), text)
		}
		fixture.WriteFile(t, user+"/.storm/storm.yaml", "")
		fixture.Check(t, os.Chmod(home+"/jdk/bin/java", 0o755))
		fixture.Check(t, os.Symlink(gale, home+"/bin/storm"))
		storm := func(line string) *exec.Cmd {
			cmd := exec.Command(home+"/bin/storm", strings.Fields(line)...)
			cmd.Dir, cmd.Env = home, []string{"HOME=" + user, "PATH=" + os.Getenv("PATH")}
			return cmd
		}
		for line, wants := range map[string][]string{
			"classpath":        {"H/*:H/lib-worker/*:H/extlib/*:/ext:/daemon\n"},
			"server_classpath": {"H/*:H/lib/*:H/extlib/*:/ext:/daemon\n"},
			"jar a.jar Main x --jars=b.jar -storm_config_opts k=v --from y": {
				"[-Dstorm.options=k%3Dv]", "[-Dstorm.log.dir=H/logs]", "[-Dstorm.dependency.jars=b.jar]", "[Main][x][--from][y]script",
				"[-cp][H/*:H/lib-worker/*:H/extlib/*:/ext:a.jar:U/.storm:H/bin:b.jar][-Da=b c][-Dstorm.jar=a.jar]",
				"script=x ini=a;b files=777 umask=0027 left=.",
			},
			"jar a.jar Main --storm-server-classpath --proxyUrl http://localhost:1 --mavenLocalRepositoryDirectory m2": {"[H/*:H/lib/*:", "[Main]script"},
			"--jars b.jar jar a.jar Main":       {"[-Dstorm.dependency.jars=b.jar]"},
			"--config saved jar a.jar Main":     {"[-Dstorm.conf.file=H/saved/storm.yaml]", "script=x ini=overridden files=777 umask=0027 left=."},
			"--config saved localconfvalue own": {"own: saved\n"},
		} {
			got := strings.NewReplacer(home, "H", user, "U").Replace(fixture.Run(t, storm(line)))
			for _, want := range wants {
				if !strings.Contains(got, want) {
					t.Errorf("storm %s printed\n%s\nwant in it\n%s", line, got, want)
				}
			}
		}

		supervisor := fixture.Start(t, "supervisor", storm("supervisor"))
		supervisor.Until("the supervisor has the script's log file and its own process id", func() bool {
			log, _ := os.ReadFile(home + "/logs/own.log")
			return strings.Contains(string(log), fmt.Sprint("pid=", supervisor.Pid()))
		})

		fixture.WriteFile(t, home+"/conf/storm-env.sh", "export STORM_CONF_DIR=/missing")
		if out, err := storm("conf check").CombinedOutput(); err == nil || !strings.Contains(string(out), "/missing") {
			t.Errorf("a script that names a missing directory: %v: %s", err, out)
		}

		// Without the link, the working directory's script is not the user's choice.
		elsewhere := exec.Command(gale, "version")
		elsewhere.Dir, elsewhere.Env = home, []string{"HOME=" + user}
		fixture.WriteFile(t, home+"/conf/storm-env.sh", "exit 3")
		fixture.Run(t, elsewhere)
	})
}
