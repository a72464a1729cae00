package stockworker

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

// defaultLogbackConfig is used for an install that has no jstorm.logback.xml.
//
//go:embed logback.xml
var defaultLogbackConfig []byte

// Command implements [jvm.Launcher].
func (j JStorm) Command(w jvm.Worker, code jvm.Code, install jvm.Install) (jvm.Command, error) {
	dir := j.storm.workerDir(w.ID)
	bound, err := j.storm.bindClasses(w, install)
	if err == nil {
		err = j.writeHostConf(filepath.Join(dir, confFile))
	}
	if err != nil {
		return jvm.Command{}, err
	}
	command, err := j.jvmCommand(w, code, install, Places{Files: dir, Work: dir, FirstClasses: bound})
	own := topologyClassPath(w, code, conf.Merge(j.storm.cfg, code.Conf))
	command.Args = []string{"com.alibaba.jstorm.daemon.worker.Worker", w.Work.ID, w.Slot.Node, fmt.Sprint(w.Slot.Port), w.ID, joinPaths(own...)}
	return command, err
}

// topologyClassPath returns the topology's part of the class path. It names the supervisor's own copies, which never
// change, while an update replaces those in stormdist.
func topologyClassPath(w jvm.Worker, code jvm.Code, all conf.Config) []string {
	own := conf.TopologyClassPath.Get(all)
	for _, f := range w.Work.Files {
		if f.Dependency {
			own = append(own, filepath.Join(code.Dir, f.LocalName))
		}
	}
	return append(own, filepath.Join(code.Dir, jarFile))
}

// jvmCommand returns a worker's command without its main class.
func (j JStorm) jvmCommand(w jvm.Worker, code jvm.Code, install jvm.Install, at Places) (jvm.Command, error) {
	host, port := j.storm.cfg, fmt.Sprint(w.Slot.Port)
	all := conf.Merge(host, code.Conf)
	logging, err := j.logging(w, all, install, at.Files)
	constraints, _ := jstormwire.ParseConstraints(code.Conf, w.Work.Tasks) // Nimbus has reported what is wrong with them
	constraint := model.ConstraintFor(constraints, w.Slot.Executors)
	heap := cmp.Or(constraint.HeapBytes, conf.JStormWorkerBytes(all))

	classPath := append([]string{at.FirstClasses}, jstormJars(install, all)...)
	if all["topology.enable.classloader"] != true {
		classPath = append(classPath, topologyClassPath(w, code, all)...)
	}
	for _, name := range splitList(all["worker.external"]) {
		classPath = append(classPath, filepath.Join(install.Home, "lib", "ext", name, "*"))
	}
	libraries := cmp.Or(joinPaths(conf.JavaLibraryPath.Get(all)...), stormLibraryPath)
	return jvm.Command{
		Dir: at.Work,
		Options: slices.Concat(
			[]string{"-server", fmt.Sprint("-Xmx", heap)},
			conf.WorkerOptions(host, code.Conf, float64(heap>>20), 0, "%ID%", port, "%TOPOLOGYID%", w.Work.ID, "%JSTORM_HOME%", install.Home),
			strings.Fields(constraint.JVM), logging,
			[]string{"-Djava.library.path=" + libraries, "-Djstorm.home=" + install.Home, "-Dstorm.conf.file=" + filepath.Join(at.Files, confFile), "-cp", joinPaths(classPath...)}),
		Env: []string{"LD_LIBRARY_PATH=" + libraries, "jstorm.home=" + install.Home, "jstorm.workerId=" + w.ID},
	}, err
}

// splitList splits a setting at its commas and spaces.
func splitList(v any) []string {
	text, _ := v.(string)
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// jstormJars returns the install's part of the class path, with its configuration directory last. It leaves out
// the jars of exclude.jars, and whichever of JStorm's two logging libraries the topology does not use.
func jstormJars(install jvm.Install, cfg conf.Config) (jars []string) {
	excluded := []string{"slf4j-log4j", "log4j"}
	if log4j, _ := cfg["user.defined.log4j.conf"].(string); log4j != "" {
		excluded = []string{"log4j-over-slf4j", "logback-core", "logback-classic"}
	}
	excluded = append(excluded, splitList(cfg["exclude.jars"])...)
	version := regexp.MustCompile(`^[-._0-9]*\.jar$`)
	for _, pattern := range install.ClassPath {
		entries, _ := os.ReadDir(filepath.Dir(pattern))
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".jar") && !slices.ContainsFunc(excluded, func(name string) bool {
				rest, named := strings.CutPrefix(entry.Name(), name)
				return named && version.MatchString(rest)
			}) {
				jars = append(jars, filepath.Join(filepath.Dir(pattern), entry.Name()))
			}
		}
	}
	return append(jars, jstormConfDir(install))
}

func jstormConfDir(install jvm.Install) string {
	return cmp.Or(os.Getenv("JSTORM_CONF_DIR"), filepath.Join(install.Home, "conf"))
}

// logging returns the JVM options that configure a worker's logging. The topology's configuration wins over the
// install's. Without either, the worker logs to its artifacts directory.
func (j JStorm) logging(w jvm.Worker, cfg conf.Config, install jvm.Install, dir string) ([]string, error) {
	options := []string{
		"-Djstorm.log.dir=" + conf.StormLogDir.Get(j.storm.cfg), "-Dtopology.name=" + w.Work.Name,
		fmt.Sprintf("-Dlogfile.name=%s-worker-%d.log", w.Work.Name, w.Slot.Port),
	}
	// The worker logs its configuration, and would itself create this directory readable by all.
	makeLogDir := func() error { return logfile.MkdirAll(filepath.Join(conf.StormLogDir.Get(j.storm.cfg), w.Work.Name)) }
	if own, _ := cfg["user.defined.log4j.conf"].(string); own != "" {
		return append(options, "-Dlog4j.configuration="+own), makeLogDir()
	}
	if own, _ := cfg["user.defined.logback.conf"].(string); own != "" {
		return append(options, "-Dlogback.configurationFile="+own), makeLogDir()
	}
	file := filepath.Join(jstormConfDir(install), "jstorm.logback.xml")
	if _, err := os.Stat(file); err == nil {
		return append(options, "-Dlogback.configurationFile="+file), makeLogDir()
	}
	file = filepath.Join(dir, "gale-logging.xml")
	log := filepath.Join(artifacts.Dir(j.storm.cfg, w.Work.ID, w.Slot.Port), artifacts.Stderr)
	return append(options, "-Dlogback.configurationFile="+file, "-Dgale.log="+log), os.WriteFile(file, defaultLogbackConfig, 0o644)
}

// writeHostConf writes the host's configuration without gale's defaults, which are Storm's and would hide
// JStorm's.
func (j JStorm) writeHostConf(file string) error {
	host, defaults := conf.Merge(conf.ForWorkers(j.storm.cfg), conf.Config{"jstorm.log.dir": conf.StormLogDir.Get(j.storm.cfg)}), conf.Defaults()
	maps.DeleteFunc(host, func(key string, v any) bool {
		return reflect.DeepEqual(v, defaults[key]) && !strings.HasPrefix(key, "storm.zookeeper.")
	})
	// JSON is YAML 1.1 too, if a space follows each colon.
	text, err := json.MarshalIndent(host, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}
