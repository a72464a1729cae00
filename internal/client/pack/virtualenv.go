package pack

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// virtualenv holds the keys of a streamparse project that say which Python environment its components run in.
// describe.py has merged those of config.json with the topology's own options.
type virtualenv struct {
	Use, Install             bool
	Specs, Root, Name, Flags string
}

// requirementsFile returns the file that sparse would install from, or else the one named after the environment.
func (v virtualenv) requirementsFile(project, topology string) (file string, found bool) {
	dir := v.Specs
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(project, dir)
	}
	for _, name := range []string{topology, cmp.Or(v.Name, topology)} {
		if file := filepath.Join(dir, name+".txt"); exists(file) {
			return file, true
		}
	}
	return filepath.Join(dir, topology+".txt"), false
}

// apply makes the topology of a source run as sparse submit would. A key of gale's that the project sets itself wins.
func (v virtualenv) apply(d *model.Description, s Source) error {
	if _, set := conf.PythonInstall.Lookup(d.Conf); !set && (!v.Use || !v.Install) {
		d.Conf[conf.PythonInstall.Name] = false
		if s.Local {
			return nil
		} else if v.Use {
			return v.useExisting(&d.Topology, cmp.Or(s.Name, baseName(s.Path)))
		}
		s.warn("use_virtualenv is false, so nothing is installed, and streamparse_run must be on the PATH of each supervisor; " +
			"to have the requirements installed, submit with -c " + conf.PythonInstall.Name + "=true")
		return nil
	}
	settings, err := v.settings(s.warn)
	d.Conf = conf.Merge(settings, d.Conf)
	return err
}

// useExisting points the components at the environment that the hosts already have.
func (v virtualenv) useExisting(t *model.Topology, name string) error {
	if v.Root == "" {
		return fmt.Errorf("install_virtualenv is false, so config.json must say in virtualenv_root where the hosts have the environment %s", cmp.Or(v.Name, name))
	}
	for _, c := range t.Components {
		if len(c.Command) > 0 && strings.Contains(c.Command[0], "streamparse_run") {
			c.Command[0] = path.Join(v.Root, cmp.Or(v.Name, name), "bin", "streamparse_run")
		}
	}
	return nil
}

// settings translates virtualenv_flags.
func (v virtualenv) settings(warn func(string)) (conf.Config, error) {
	flags, err := shellquote.Split(v.Flags)
	if err != nil {
		return nil, fmt.Errorf("virtualenv_flags: %w", err)
	}
	settings := conf.Config{}
	for i := 0; i < len(flags); i++ {
		switch flag := flags[i]; {
		case flag == "--system-site-packages":
			settings[conf.PythonSystemPackages.Name] = true
		case (flag == "-p" || flag == "--python") && i+1 < len(flags):
			i++
			settings[conf.Python.Name] = interpreter(flags[i])
		case strings.HasPrefix(flag, "--python="):
			settings[conf.Python.Name] = interpreter(strings.TrimPrefix(flag, "--python="))
		case strings.HasPrefix(flag, "-p") && flag != "-p":
			settings[conf.Python.Name] = interpreter(strings.TrimPrefix(flag[2:], "="))
		default:
			warn(fmt.Sprintf("%q in virtualenv_flags has no effect: gale takes only --python and --system-site-packages", flag))
		}
	}
	return settings, nil
}

// interpreter returns the program for a value of --python, which may be a bare version.
func interpreter(value string) string {
	if strings.Trim(value, "0123456789.") == "" {
		return "python" + value
	}
	return value
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
