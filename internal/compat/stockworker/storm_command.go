package stockworker

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/artifacts"
)

// defaultLog4jConfig is used for an install that has no worker.xml.
//
//go:embed worker.xml
var defaultLog4jConfig []byte

const stormLibraryPath = "/usr/local/lib:/opt/local/lib:/usr/lib:/usr/lib64"

// Command implements [jvm.Launcher]. Unlike Storm, it puts no second JVM in front to copy the worker's output.
func (l *Storm) Command(w jvm.Worker, code jvm.Code, install jvm.Install) (jvm.Command, error) {
	dir, dist, port := l.workerDir(w.ID), l.distDir(w.Work.ID), strconv.Itoa(int(w.Slot.Port))
	bound, err := l.bindClasses(w, install)
	if err != nil {
		return jvm.Command{}, err
	}
	command, err := l.jvmCommand(w, code, install, Places{Files: dir, Work: dir, Code: dist, FirstClasses: bound})
	command.Args = []string{"org.apache.storm.daemon.worker.Worker", w.Work.ID, w.Slot.Node, fmt.Sprint(w.SupervisorPort), port, w.ID}
	if jvm.Before(install.Runtime, 2) {
		command.Args = []string{"org.apache.storm.daemon.worker", w.Work.ID, w.Slot.Node, port, w.ID}
	}
	command.Reads = []string{dir, filepath.Join(dir, confFile), dist}
	if len(w.Work.Files) > 0 {
		command.Reads = append(command.Reads, filepath.Join(l.cacheRoot(), w.Work.Owner))
	}
	command.Writes = []string{filepath.Join(dir, "pids"), filepath.Join(dir, "tmp"), filepath.Join(dir, "heartbeats"), filepath.Join(dist, "shared_by_topology")}
	return command, err
}

// jvmCommand returns a worker's command without its main class.
func (l *Storm) jvmCommand(w jvm.Worker, code jvm.Code, install jvm.Install, at Places) (jvm.Command, error) {
	port := strconv.Itoa(int(w.Slot.Port))
	logging, err := l.logging(at.Files, install)
	if own, _ := code.Conf["topology.logging.config"].(string); own != "" {
		logging += "," + own
	}
	sensitivity, _ := code.Conf["topology.logging.sensitivity"].(string)
	var heapMB, offHeapMB float64
	if r := w.Slot.Resources; r != nil {
		heapMB, offHeapMB = *cmp.Or(r.MemOnHeap, new(0.0)), *cmp.Or(r.MemOffHeap, new(0.0))
	}
	libraries := l.libraryPath(at.Code)
	// The variable below replaces the topology's own. Storm 2 appends that, and Storm 1 drops it.
	if own := conf.TopologyEnvironment.Get(code.Conf)["LD_LIBRARY_PATH"]; own != "" && !jvm.Before(install.Runtime, 2) {
		libraries = joinPaths(libraries, own)
	}
	options := slices.Concat([]string{
		"-server",
		"-Dlogging.sensitivity=" + cmp.Or(sensitivity, "S3"),
		"-Dlogfile.name=" + artifacts.Stderr,
		"-Dstorm.home=" + cmp.Or(install.Home, l.dir),
		"-Dworkers.artifacts=" + artifacts.Root(l.cfg),
		"-Dstorm.id=" + w.Work.ID,
		"-Dworker.id=" + w.ID,
		"-Dworker.port=" + port,
		"-Dstorm.log.dir=" + conf.StormLogDir.Get(l.cfg),
		"-Dstorm.local.dir=" + l.dir,
		"-DLog4jContextSelector=org.apache.logging.log4j.core.selector.BasicContextSelector",
		"-Dlog4j.configurationFile=" + logging,
	}, conf.WorkerOptions(l.cfg, code.Conf, heapMB, offHeapMB, "%ID%", port, "%WORKER-PORT%", port, "%WORKER-ID%", w.ID, "%TOPOLOGY-ID%", w.Work.ID), []string{
		"-Djava.library.path=" + libraries,
		"-Dstorm.conf.file=" + filepath.Join(at.Files, confFile),
		"-Djava.io.tmpdir=" + filepath.Join(at.Work, "tmp"),
		"-cp", joinPaths(at.FirstClasses, l.classPath(w, code, install, at.Code)),
	})
	return jvm.Command{Dir: at.Work, Options: options, Env: []string{"LD_LIBRARY_PATH=" + libraries}}, err
}

// logging returns the path of the worker's Log4j configuration, and writes the default one if the install has
// none.
func (l *Storm) logging(workerDir string, install jvm.Install) (string, error) {
	dir := cmp.Or(conf.Log4jDir.Get(l.cfg), "log4j2")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(install.Home, dir)
	}
	file := filepath.Join(dir, "worker.xml")
	if _, err := os.Stat(file); err == nil && filepath.IsAbs(file) {
		return file, nil
	}
	file = filepath.Join(workerDir, "gale-logging.xml")
	return file, os.WriteFile(file, defaultLog4jConfig, 0o644)
}

func (l *Storm) libraryPath(dist string) string {
	resources := filepath.Join(dist, resourcesDir)
	// These are Java's os.name and os.arch.
	system := map[string]string{"linux": "Linux", "darwin": "Mac_OS_X"}[runtime.GOOS]
	arch := cmp.Or(map[string]string{"arm64": "aarch64", "386": "i386"}[runtime.GOARCH], runtime.GOARCH)
	return joinPaths(filepath.Join(resources, system+"-"+arch), resources, cmp.Or(joinPaths(conf.JavaLibraryPath.Get(l.cfg)...), stormLibraryPath))
}

func (l *Storm) classPath(w jvm.Worker, code jvm.Code, install jvm.Install, dist string) string {
	var path []string
	if conf.ClassPathBeginningEnabled.Get(l.cfg) {
		path = conf.TopologyClassPathBeginning.Get(code.Conf)
	}
	path = append(path, install.ClassPath...)
	if install.Home != "" {
		path = append(path, os.Getenv("STORM_EXT_CLASSPATH"), cmp.Or(os.Getenv("STORM_CONF_DIR"), filepath.Join(install.Home, "conf")))
	}
	path = append(path, filepath.Join(dist, jarFile))
	for _, f := range w.Work.Files {
		if f.Dependency {
			path = append(path, filepath.Join(dist, f.LocalName))
		}
	}
	return joinPaths(append(path, conf.TopologyClassPath.Get(code.Conf)...)...)
}

// joinPaths builds a search path. It drops empty items, which would stand for the working directory.
func joinPaths(paths ...string) string {
	return strings.Join(slices.DeleteFunc(paths, func(p string) bool { return p == "" }), string(os.PathListSeparator))
}
