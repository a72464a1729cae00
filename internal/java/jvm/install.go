package jvm

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// Install is a release of Storm or JStorm on this host.
type Install struct {
	Runtime string `json:"runtime"`
	// Home is empty for an entry of supervisor.worker.version.classpath.map.
	Home string `json:"home"`
	// ClassPath is a worker's class path, without the topology's jars.
	ClassPath []string `json:"classPath"`
	// Java is the java program that runs this release.
	Java string `json:"java"`
}

// layouts lists the ways in which a release is laid out. Each is recognised by one jar, whose name holds the
// version. The first layout that matches counts.
var layouts = []struct {
	family, dir, jar string
	classPath        []string
}{
	{Storm, "lib-worker", "storm-client", []string{"lib-worker/*", "extlib/*"}},
	{Storm, "lib", "storm-client", []string{"lib/*", "extlib/*"}},
	{Storm, "lib", "storm-core", []string{"lib/*", "extlib/*"}},
	{JStorm, ".", "jstorm-core", []string{"*", "lib/*"}},
	{JStorm, "lib", "jstorm-core", []string{"lib/*"}},
}

// InstallDir returns the directory into which gale installs runtimes, or "" if the user has no home directory.
func InstallDir(cfg conf.Config) string {
	if dir := conf.RuntimeDir.Get(cfg); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".gale", "runtimes")
}

// Installs returns the installs on this host, one for each runtime. Those that the configuration or the
// environment names come before those that gale has installed.
func Installs(cfg conf.Config) (installs []Install) {
	add := func(install Install) {
		if !slices.Contains(Runtimes(installs), install.Runtime) {
			install.Java = Java(cfg, install.Runtime)
			installs = append(installs, install)
		}
	}
	addHomes := func(homes ...string) {
		for _, home := range homes {
			if install, ok := Inspect(home); ok {
				add(install)
			}
		}
	}
	addHomes(conf.RuntimeHomes.Get(cfg)...)
	addHomes(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME"))
	paths := conf.WorkerClassPaths.Get(cfg)
	for _, version := range slices.Sorted(maps.Keys(paths)) {
		add(Install{Runtime: Runtime(Storm, version), ClassPath: filepath.SplitList(paths[version])})
	}
	entries, _ := os.ReadDir(InstallDir(cfg))
	for _, entry := range entries {
		// An install that is still being downloaded has a name that starts with a dot.
		if !strings.HasPrefix(entry.Name(), ".") {
			addHomes(filepath.Join(InstallDir(cfg), entry.Name()))
		}
	}
	return installs
}

// Inspect returns the install in a home directory, if there is one. It leaves Install.Java empty.
func Inspect(home string) (Install, bool) {
	if home == "" {
		return Install{}, false
	}
	home, _ = filepath.Abs(home)
	for _, layout := range layouts {
		entries, _ := os.ReadDir(filepath.Join(home, layout.dir))
		if len(entries) == 0 {
			continue
		}
		name := regexp.MustCompile(`^` + layout.jar + `-(\d[\w.-]*)\.jar$`)
		for _, entry := range entries {
			if m := name.FindStringSubmatch(entry.Name()); m != nil {
				install := Install{Runtime: Runtime(layout.family, m[1]), Home: home}
				for _, part := range layout.classPath {
					install.ClassPath = append(install.ClassPath, filepath.Join(home, part))
				}
				return install, true
			}
		}
	}
	return Install{}, false
}

// Runtimes returns the runtime name of each install.
func Runtimes(installs []Install) (names []string) {
	for _, install := range installs {
		names = append(names, install.Runtime)
	}
	return names
}

// Choose returns the install that is [Closest] to a runtime.
func Choose(installs []Install, runtime string) (Install, bool) {
	names := Runtimes(installs)
	if i := slices.Index(names, Closest(names, runtime)); i >= 0 {
		return installs[i], true
	}
	return Install{}, false
}

// Require is [Choose] for a worker that is about to start. Its error says what this host lacks.
func Require(cfg conf.Config, runtime string) (Install, error) {
	install, installed := Choose(Installs(cfg), runtime)
	if !installed {
		return install, fmt.Errorf("this supervisor cannot run %s: list an install in %s, or run gale runtime install %[1]s", runtime, conf.RuntimeHomes.Name)
	}
	if _, err := exec.LookPath(install.Java); err != nil {
		return install, fmt.Errorf("%w: install Java, and set JAVA_HOME or %s", err, conf.RuntimeJavaHomes.Name)
	}
	return install, nil
}

// Java returns the java program for a runtime: that of the most specific configured home, or else of JAVA_HOME, or
// else the one on the PATH.
func Java(cfg conf.Config, runtime string) string {
	var named, home string
	for name, dir := range conf.RuntimeJavaHomes.Get(cfg) {
		if len(name) > len(named) && (name == runtime || strings.HasPrefix(runtime, name+".") || name == Family(runtime)) {
			named, home = name, dir
		}
	}
	home = cmp.Or(home, os.Getenv("JAVA_HOME"))
	if home == "" {
		return "java"
	}
	return filepath.Join(home, "bin", "java")
}
