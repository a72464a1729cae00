package integration

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
)

const oneSpoutTopology = `from streamparse import Topology
from spouts import Idle


class Quiet(Topology):
    idle = Idle.spec()
`

func TestStreamparseConfigDecidesWhatIsInstalledAndRun(t *testing.T) {
	fixture.Slow(t, "test-extended")
	gale, bin := fixture.Gale(t), fixture.Streamparse(t)
	for name, c := range map[string]struct {
		env     string
		files   map[string]string
		conf    conf.Config
		command string
		// packed maps resources to a pattern for their text.
		packed   map[string]string
		warnings []string
	}{
		"flags, includes and a shared name": {
			env:   `"virtualenv_name": "shared", "virtualenv_flags": "-p 3.11 --system-site-packages --copies"`,
			files: map[string]string{"envs/quiet.txt": "-r ../base.txt\n./vendor/x.whl", "base.txt": "streamparse", "envs/shared.txt": "wrong"},
			conf:  conf.Config{"gale.python": "python3.11", "gale.python.system.packages": true, "gale.python.install": nil},
			packed: map[string]string{
				"requirements.txt": `^-r "gale-requirements/envs/quiet.txt"`, "gale-requirements/envs/quiet.txt": "base", "gale-requirements/base.txt": "streamparse",
			},
			warnings: []string{`"--copies" in virtualenv_flags`, "vendor/x.whl, which is not packed"},
		},
		"an environment that the hosts have": {
			env:  `"install_virtualenv": false, "virtualenv_root": "/srv/envs", "options": {"virtualenv_name": "shared"}`,
			conf: conf.Config{"gale.python.install": false}, command: "/srv/envs/shared/bin/streamparse_run",
		},
		"no environment": {
			env: `"use_virtualenv": false`, files: map[string]string{"envs/quiet.txt": "streamparse"},
			conf: conf.Config{"gale.python.install": false}, packed: map[string]string{"requirements.txt": "^streamparse$"},
			warnings: []string{"nothing is installed"},
		},
		"parts that are left out": {
			files: map[string]string{
				"fabfile.py": "def pre_submit(*args):\n    build()\n", "tasks.py": "def pre_submit(*args):\n    \"\"\"Nothing.\"\"\"\n    pass\n",
				"project.clj": `(defproject p "1" :resource-paths ["_resources" "data"])`, "data/words": "",
			},
			warnings: []string{"envs/quiet.txt, so no requirements", "in fabfile.py are not run", "data, which is among the :resource-paths"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, unpacked := t.TempDir(), t.TempDir()
			fixture.WriteFile(t, dir+"/config.json", "\ufeff"+`{"topology_specs": "src/defs/", "virtualenv_specs": "envs/", "envs": {"prod": {`+c.env+`}}}`)
			fixture.WriteFile(t, dir+"/src/spouts.py", "from streamparse import Spout\n\n\nclass Idle(Spout):\n    outputs = ['a']\n")
			for name, text := range c.files {
				fixture.WriteFile(t, filepath.Join(dir, name), text)
			}
			pack := exec.Command(gale, "pack", fixture.WriteFile(t, dir+"/src/defs/quiet.py", oneSpoutTopology), dir+"/quiet.jar")
			pack.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
			out := fixture.Run(t, pack)
			wantMatch(t, out, c.warnings...)
			if strings.Count(out, "warning:") != len(c.warnings) {
				t.Errorf("want %d warnings in:\n%s", len(c.warnings), out)
			}
			label, err := jar.ReadLabel(dir + "/quiet.jar")
			fixture.Check(t, err)
			for key, want := range c.conf {
				if label.Conf[key] != want {
					t.Errorf("%s is %v, want %v", key, label.Conf[key], want)
				}
			}
			if got := label.Topology.Component("idle").Command[0]; got != cmp.Or(c.command, "streamparse_run") {
				t.Errorf("the spout runs %s", got)
			}
			fixture.Unzip(t, dir+"/quiet.jar", "resources", unpacked)
			for name, want := range c.packed {
				text, _ := os.ReadFile(filepath.Join(unpacked, "resources", name))
				wantMatch(t, string(text), want)
			}
		})
	}
}

func TestStreamparseConfigFaultsAreNamed(t *testing.T) {
	gale, bin := fixture.Gale(t), fixture.Streamparse(t)
	for config, want := range map[string]string{
		`{"envs": {"a": {}},}`:           "config.json: .*line 1",
		`{"envs": {"a": {}, "b": {}}}`:   "more than one environment",
		`{"envs": {"a": {"log": null}}}`: "want objects for a",
	} {
		dir := t.TempDir()
		fixture.WriteFile(t, dir+"/config.json", config)
		pack := exec.Command(gale, "pack", fixture.WriteFile(t, dir+"/topologies/quiet.py", oneSpoutTopology), dir+"/quiet.jar")
		pack.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
		out, err := pack.CombinedOutput()
		if err == nil || strings.Contains(string(out), "Traceback") {
			t.Errorf("%s: %v: %s", config, err, out)
		}
		wantMatch(t, string(out), want, `correct \S+config.json`)
	}
}
