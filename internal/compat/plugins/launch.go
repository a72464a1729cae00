package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/compat/javahost"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

const mainClass = "gale.plugins.Main"

// logConfig sends the plug-ins' log to stdout, from where it reaches the daemon's own.
const logConfig = `<configuration><appenders><Console name="out"><PatternLayout pattern="%p %c{1.} %m%n"/></Console></appenders>
<loggers><root level="info"><appender-ref ref="out"/></root></loggers></configuration>`

// A launch says how to start the JVM.
type launch struct {
	cfg     conf.Config
	plugins []conf.JavaPlugin
	options []string
	install jvm.Install
	log     *slog.Logger
}

func newLaunch(cfg conf.Config, plugins []conf.JavaPlugin, options []string, log *slog.Logger) (launch, error) {
	l := launch{cfg: cfg, plugins: plugins, options: options, log: log}
	var err error
	l.install, err = findInstall(cfg)
	if err != nil {
		return l, fmt.Errorf("%s names %.200q, which gale must run as a Java class, but %w, or remove the key", plugins[0].Key, plugins[0].Class, err)
	}
	return l, nil
}

// ErrNoStorm says that no class can run on this host.
var ErrNoStorm = errors.New("this host has no Storm 1.2 or later: set STORM_HOME to its installation")

// findInstall prefers STORM_HOME, since that is where Storm's own daemon found the plug-ins.
func findInstall(cfg conf.Config) (jvm.Install, error) {
	own, _ := jvm.Inspect(os.Getenv("STORM_HOME"))
	for _, install := range append([]jvm.Install{own}, jvm.Installs(cfg)...) {
		if install.Home == "" || jvm.Family(install.Runtime) != jvm.Storm || jvm.Before(install.Runtime, 1, 2) {
			continue
		}
		install.Java = jvm.Java(cfg, install.Runtime)
		if _, err := exec.LookPath(install.Java); err != nil {
			return install, fmt.Errorf("%w: install Java and set JAVA_HOME", err)
		}
		return install, nil
	}
	return jvm.Install{}, ErrNoStorm
}

func (l launch) has(kind conf.PluginKind) bool {
	return slices.ContainsFunc(l.plugins, func(p conf.JavaPlugin) bool { return p.Kind == kind })
}

// classPath is that of Storm's daemons. Plug-ins such as Ranger's read their own files from the configuration directory.
func (l launch) classPath(jar string) string {
	parts := []string{jar}
	dirs := []string{".", "lib", "lib-common", "extlib", "extlib-daemon"}
	if _, err := os.Stat(filepath.Join(l.install.Home, "lib")); err != nil {
		dirs[1] = "lib-worker"
	}
	for _, dir := range dirs {
		parts = append(parts, filepath.Join(l.install.Home, dir, "*"))
	}
	parts = append(parts, os.Getenv("STORM_EXT_CLASSPATH"), os.Getenv("STORM_EXT_CLASSPATH_DAEMON"),
		cmp.Or(os.Getenv("STORM_CONF_DIR"), filepath.Join(l.install.Home, "conf")))
	// An empty entry would add the working directory.
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), string(os.PathListSeparator))
}

// command writes the JVM's files into dir, and returns its command.
func (l launch) command(ctx context.Context, dir string) (*exec.Cmd, error) {
	options, dropped, err := jvm.FilterGCFlags(ctx, l.install.Java, l.options)
	if err != nil {
		return nil, err
	} else if len(dropped) > 0 {
		l.log.Warn("the plug-ins' JVM starts without options that it lacks", "options", dropped)
	}
	// Storm's classes read this file in place of storm.yaml, so they see what the daemon sees. JSON is YAML.
	settings := maps.Clone(l.cfg)
	maps.DeleteFunc(settings, func(_ string, v any) bool { return v == nil })
	text, err := settings.MarshalJSON()
	confFile, logFile := filepath.Join(dir, "storm.json"), filepath.Join(dir, "log4j2.xml")
	jar, jarErr := javahost.WriteJar(dir, javahost.Plugins)
	if err := errors.Join(err, jarErr, os.WriteFile(confFile, text, 0o600), os.WriteFile(logFile, []byte(logConfig), 0o600)); err != nil {
		return nil, err
	}
	// The options come later, so they can name another log configuration, such as one with a file for audit records.
	args := []string{"-Dstorm.home=" + l.install.Home, "-Dstorm.log.dir=" + conf.StormLogDir.Get(l.cfg), "-Dlog4j.configurationFile=" + logFile}
	if file := os.Getenv("KRB5_CONFIG"); file != "" {
		args = append(args, "-Djava.security.krb5.conf="+file)
	}
	// Storm 1 reads JSON in the JVM's default encoding.
	args = slices.Concat(args, options,
		[]string{"-Dfile.encoding=UTF-8", "-Dstorm.conf.file=" + confFile, "-cp", l.classPath(jar), mainClass, dir})
	return exec.Command(l.install.Java, args...), nil //nolint:noctx // The process outlives ctx, and its owner ends it.
}

// start starts a JVM, and makes its first call.
func (l launch) start(ctx context.Context, method string) (*process, error) {
	dir, err := os.MkdirTemp("", "gale-plugins")
	if err != nil {
		return nil, err
	}
	cmd, err := l.command(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	p, err := startProcess(cmd, dir, l.log)
	if err != nil {
		return nil, err
	}
	timeout := max(startTimeout, conf.PluginTimeoutSecs.Duration(l.cfg))
	defer time.AfterFunc(timeout, func() { p.kill(fmt.Errorf("the plug-ins were not prepared within %s", timeout)) }).Stop()
	defer context.AfterFunc(ctx, func() { p.kill(context.Cause(ctx)) })()
	if err := p.call(method, map[string]any{"plugins": l.plugins}).decode(nil); err != nil {
		p.close()
		return nil, err
	}
	l.log.Info("the plug-ins' JVM has started", "pid", cmd.Process.Pid, "storm", l.install.Home, "plugins", len(l.plugins))
	return p, nil
}
