package runtimes

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/java/jvm"
)

// ClassPath returns an install's class path as Storm's script builds it: that of a worker or of the server, and perhaps
// with what is added for daemons.
func ClassPath(install jvm.Install, server, daemon bool) (path []string) {
	// Only one of lib and lib-worker is used. With both, Storm would find two copies of defaults.yaml, and refuse to start.
	libs := []string{"lib-worker", "lib"}
	if server {
		slices.Reverse(libs)
	}
	if jars, _ := os.ReadDir(filepath.Join(install.Home, libs[0])); len(jars) == 0 {
		libs = libs[1:]
	}
	dirs, variables := []string{".", libs[0], "extlib"}, []string{"STORM_EXT_CLASSPATH"}
	if daemon {
		dirs, variables = append(dirs, "extlib-daemon"), append(variables, "STORM_EXT_CLASSPATH_DAEMON")
	}
	if install.Home == "" {
		dirs, path = nil, slices.Clone(install.ClassPath)
	}
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(install.Home, dir)); err == nil {
			path = append(path, filepath.Join(install.Home, dir, "*"))
		}
	}
	for _, name := range variables {
		path = append(path, filepath.SplitList(os.Getenv(name))...)
	}
	return path
}

// ServerAdvice says how to get the server's classes, if the install lacks them. From Storm 2 on they have a jar of their
// own, which gale runtime install leaves out.
func ServerAdvice(install jvm.Install, more []string) string {
	isServer := func(path string) bool { return strings.HasPrefix(filepath.Base(path), "storm-server-") }
	installed, _ := filepath.Glob(filepath.Join(install.Home, "lib", "*.jar"))
	if jvm.Family(install.Runtime) != jvm.Storm || jvm.Before(install.Runtime, 2) || slices.ContainsFunc(slices.Concat(installed, more), isServer) {
		return ""
	}
	return "set STORM_HOME to a whole installation, or give a main class --artifacts 'org.apache.storm:storm-server:" +
		jvm.Version(install.Runtime) + "^org.apache.storm:storm-client'"
}

// ClassPath returns the class path of the main class. The dependencies must have been fetched.
func (s Submission) ClassPath() []string {
	jar, class := s.Args[0], s.Args[1]
	path := append(ClassPath(s.Install, s.ServerClassPath || usesLocalCluster(jar, class), false), jar)
	path = append(path, s.confDirs()...)
	if s.Install.Home != "" {
		path = append(path, filepath.Join(s.Install.Home, "bin"))
	}
	return slices.Concat(path, s.Dependencies.files(), s.MoreClassPath)
}

// confDirs never holds two files storm.yaml, which Storm's client refuses.
func (s Submission) confDirs() (dirs []string) {
	if user, err := os.UserHomeDir(); err == nil {
		dirs = []string{filepath.Join(user, ".storm")}
		if _, err := os.Stat(filepath.Join(dirs[0], "storm.yaml")); err == nil {
			return dirs
		}
	}
	if dir := cmp.Or(os.Getenv("STORM_CONF_DIR"), os.Getenv("JSTORM_CONF_DIR")); dir != "" {
		return append(dirs, dir)
	}
	return append(dirs, filepath.Join(cmp.Or(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME"), s.Home, s.Install.Home), "conf"))
}

// usesLocalCluster reports whether a class names LocalCluster or LocalDRPC.
func usesLocalCluster(jar, class string) bool {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return false
	}
	defer archive.Close()
	code, _ := fs.ReadFile(archive, strings.ReplaceAll(class, ".", "/")+".class")
	return bytes.Contains(code, []byte("org/apache/storm/Local"))
}

// localClusterHint says how to get Storm's in-process cluster, if the main class uses that and no jar has it.
func (s Submission) localClusterHint() string {
	advice := ServerAdvice(s.Install, s.Dependencies.files())
	if advice == "" || !usesLocalCluster(s.Args[0], s.Args[1]) {
		return ""
	}
	return "; if it lacks LocalCluster or LocalDRPC, let it use StormSubmitter, or " + advice
}
