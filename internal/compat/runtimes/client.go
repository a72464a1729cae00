package runtimes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/compat/javahost"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// ClientInstall returns the install whose client submits: the one that gale.runtime names,
// or else that of STORM_HOME or JSTORM_HOME, or else the first of gale.runtime.homes, or else the newest of the cluster's kind.
func ClientInstall(cfg conf.Config) (jvm.Install, bool) {
	installs := jvm.Installs(cfg)
	if asked := jvm.Release(conf.TopologyRuntime.Get(cfg)); jvm.Family(asked) != "" {
		return jvm.Choose(installs, asked)
	}
	if home := cmp.Or(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME")); home != "" {
		install, _ := jvm.Inspect(home)
		install.Home, install.Java = home, jvm.Java(cfg, install.Runtime)
		return install, true
	}
	if len(installs) == 0 {
		return jvm.Install{}, false
	}
	family := jvm.Storm
	if conf.IsJStorm(cfg) {
		family = jvm.JStorm
	}
	if newest, found := jvm.Choose(installs, family); found && len(conf.RuntimeHomes.Get(cfg)) == 0 {
		return newest, true
	}
	return installs[0], true
}

// Submission is one run of a main class, as by storm jar.
type Submission struct {
	Install jvm.Install
	// Conf is the client's configuration. Options and ConfFile are the part of it that the command line gives.
	Conf     conf.Config
	Options  []string
	ConfFile string
	// Converted, if set, is passed to the client in place of ConfFile, whose values it would refuse as they are
	// written.
	Converted conf.Config
	// Home, if not empty, has the configuration in place of the install's home.
	Home string
	// Args are the jar, the class and its arguments.
	Args         []string
	Dependencies Dependencies
	// MoreClassPath is for the client alone, and is not uploaded.
	MoreClassPath []string
	// ServerClassPath gives the class the jars of Storm's daemons, and not only those of a worker.
	ServerClassPath bool
	// OnReturn, if set, is called if the main method has returned and its JVM goes on.
	OnReturn       func()
	Stdout, Stderr io.Writer
}

const (
	// localMainClass is in the component host's jar. It creates a file when the main method has returned.
	localMainClass     = "gale.host.LocalMain"
	returnPollInterval = 100 * time.Millisecond
	// shutdownTimeout is how long the shutdown hooks of a JVM may run.
	shutdownTimeout = 10 * time.Second
	// stormLibraryPath is Storm's default of java.library.path.
	stormLibraryPath = "/usr/local/lib:/opt/local/lib:/usr/lib:/usr/lib64"
)

// Run starts a JVM as Storm's script does, and waits for it.
func (s Submission) Run(ctx context.Context) error {
	if _, err := os.Stat(s.Args[0]); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "gale-jar")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if s.Converted != nil {
		s.ConfFile = filepath.Join(scratch, "storm.yaml")
		if err := writeConf(s.ConfFile, s.Converted); err != nil {
			return err
		}
	}
	jar, err := s.transform(ctx, scratch)
	if err == nil {
		err = s.Dependencies.Fetch(ctx, scratch, s.Stderr)
	}
	if err != nil {
		return err
	}
	main := s.Args[1:]
	s.Args = append([]string{jar}, main...)
	classPath := s.ClassPath()
	if s.OnReturn != nil {
		launcher, err := javahost.WriteJar(scratch, jvm.Storm)
		if err != nil {
			return err
		}
		mark := filepath.Join(scratch, "returned")
		classPath, main = append(classPath, launcher), append([]string{localMainClass, mark}, main...)
		defer watchForFile(ctx, mark, s.OnReturn)()
	}
	if err := s.java(ctx, classPath, slices.Concat([]string{"-Dstorm.jar=" + jar}, s.Dependencies.properties(), main)...); err != nil {
		return fmt.Errorf("%s: %w%s", s.Args[1], err, s.localClusterHint())
	}
	return nil
}

// watchForFile calls found if the file comes to exist before stop is called.
func watchForFile(ctx context.Context, file string, found func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for backoff.Sleep(ctx, returnPollInterval) {
			if _, err := os.Stat(file); err == nil {
				found()
				return
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// transform applies client.jartransformer.class, and returns the jar to submit.
func (s Submission) transform(ctx context.Context, scratch string) (string, error) {
	const key = "client.jartransformer.class"
	transformer, _ := s.Conf[key].(string)
	if transformer == "" {
		return s.Args[0], nil
	}
	if runtime := s.Install.Runtime; jvm.Family(runtime) != jvm.Storm || !jvm.Before(runtime, 2) || jvm.Before(runtime, 1) {
		fmt.Fprintf(s.Stderr, "Ignoring %s, which only the client of Storm 1 knows\n", key)
		return s.Args[0], nil
	}
	rewritten := filepath.Join(scratch, "transformed.jar")
	classPath := append(ClassPath(s.Install, false, false), s.confDirs()...)
	if err := s.java(ctx, classPath, "org.apache.storm.daemon.ClientJarTransformerRunner", transformer, s.Args[0], rewritten); err != nil {
		return "", fmt.Errorf("%s: %w", transformer, err)
	}
	return rewritten, nil
}

func writeConf(file string, cfg conf.Config) error {
	// JSON is YAML 1.1 too, if a space follows each colon.
	text, err := json.MarshalIndent(cfg, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}

func (s Submission) java(ctx context.Context, classPath []string, args ...string) error {
	own, err := shellquote.Split(os.Getenv("STORM_JAR_JVM_OPTS"))
	if err != nil {
		return fmt.Errorf("STORM_JAR_JVM_OPTS: %w", err)
	}
	if _, err := exec.LookPath(s.Install.Java); err != nil {
		return fmt.Errorf("%w; install Java, or check JAVA_HOME and %s", err, conf.RuntimeJavaHomes.Name)
	}
	cmd := exec.CommandContext(ctx, s.Install.Java, slices.Concat(s.properties(), []string{"-cp", strings.Join(classPath, string(os.PathListSeparator))}, own, args)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, s.Stdout, s.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = shutdownTimeout
	return cmd.Run()
}

// properties returns the system properties that Storm's script gives every JVM.
func (s Submission) properties() []string {
	var options []string
	for _, option := range s.Options {
		options = append(options, url.QueryEscape(option))
	}
	libraries := conf.JavaLibraryPath.Get(s.Conf)
	if len(libraries) == 0 {
		libraries = append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), stormLibraryPath)
	}
	properties := []string{
		"-Ddaemon.name=", "-Dstorm.options=" + strings.Join(options, ","), "-Dstorm.home=" + s.Install.Home, "-Djstorm.home=" + s.Install.Home,
		"-Dstorm.log.dir=" + conf.StormLogDir.Get(s.Conf), "-Djava.library.path=" + strings.Join(libraries, string(os.PathListSeparator)),
		"-Dstorm.conf.file=" + s.ConfFile,
	}
	if file := os.Getenv("KRB5_CONFIG"); file != "" {
		properties = append(properties, "-Djava.security.krb5.conf="+file) // A JVM ignores the variable.
	}
	return properties
}
