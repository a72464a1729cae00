package runtimes

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/compat/maven"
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
	// Args are the jar, the class and its arguments, among which may be --jars and --artifacts.
	Args []string
	// ClassPath is for the client alone, and is not uploaded.
	ClassPath      []string
	Stdout, Stderr io.Writer
}

// Run starts a JVM as Storm's script does, and waits for it.
func (s Submission) Run(ctx context.Context) error {
	jars, artifacts, repository := s.take("--jars"), s.take("--artifacts"), s.take("--artifactRepositories")
	if len(s.Args) < 2 {
		return fmt.Errorf("name a jar and its main class")
	}
	jar, class := s.Args[0], s.Args[1]
	for _, file := range append([]string{jar}, jars...) {
		if _, err := os.Stat(file); err != nil {
			return err
		}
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
	const transformerKey = "client.jartransformer.class"
	transformer, _ := s.Conf[transformerKey].(string)
	if runtime := s.Install.Runtime; transformer != "" && (jvm.Family(runtime) != jvm.Storm || !jvm.Before(runtime, 2) || jvm.Before(runtime, 1)) {
		fmt.Fprintf(s.Stderr, "Ignoring %s, which only the client of Storm 1 knows\n", transformerKey)
	} else if transformer != "" {
		rewritten := filepath.Join(scratch, "transformed.jar")
		if err := s.java(ctx, nil, "org.apache.storm.daemon.ClientJarTransformerRunner", transformer, jar, rewritten); err != nil {
			return fmt.Errorf("%s: %w", transformer, err)
		}
		jar = rewritten
	}
	fetched, err := fetchArtifacts(ctx, artifacts, repository, scratch, s.Stderr)
	if err != nil {
		return fmt.Errorf("--artifacts: %w", err)
	}
	byName, classPath := map[string]string{}, append([]string{jar}, jars...)
	for _, f := range fetched {
		byName[f.name] = f.file
		classPath = append(classPath, f.file)
	}
	listed, err := json.Marshal(byName)
	if err != nil {
		return err
	}
	var options []string
	for _, option := range s.Options {
		options = append(options, url.QueryEscape(option))
	}
	err = s.java(ctx, classPath, append([]string{
		"-Dstorm.jar=" + jar, "-Dstorm.options=" + strings.Join(options, ","), "-Dstorm.conf.file=" + s.ConfFile,
		"-Dstorm.dependency.jars=" + strings.Join(jars, ","), "-Dstorm.dependency.artifacts=" + string(listed),
	}, s.Args[1:]...)...)
	if err != nil {
		return fmt.Errorf("%s: %w%s", class, err, s.localClusterHint(classPath, class))
	}
	return nil
}

// localClusterHint says how to get Storm's in-process cluster, if the main class uses that and no jar has it. From
// Storm 2 on it is a part of the server, which gale runtime install leaves out. classPath starts with the user's jar.
func (s Submission) localClusterHint(classPath []string, class string) string {
	isServer := func(path string) bool { return strings.HasPrefix(filepath.Base(path), "storm-server-") }
	installed, _ := filepath.Glob(filepath.Join(s.Install.Home, "lib", "*.jar"))
	if jvm.Family(s.Install.Runtime) != jvm.Storm || jvm.Before(s.Install.Runtime, 2) || slices.ContainsFunc(slices.Concat(installed, classPath), isServer) {
		return ""
	}
	jar, err := zip.OpenReader(classPath[0])
	if err != nil {
		return ""
	}
	defer jar.Close()
	code, _ := fs.ReadFile(jar, strings.ReplaceAll(class, ".", "/")+".class")
	if !bytes.Contains(code, []byte("org/apache/storm/Local")) {
		return ""
	}
	return "; if it lacks LocalCluster or LocalDRPC, let it use StormSubmitter, or add --artifacts 'org.apache.storm:storm-server:" +
		jvm.Version(s.Install.Runtime) + "^org.apache.storm:storm-client'"
}

func writeConf(file string, cfg conf.Config) error {
	// JSON is YAML 1.1 too, if a space follows each colon.
	text, err := json.MarshalIndent(cfg, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}

// take removes a flag from the arguments, and returns the items of its value.
func (s *Submission) take(flag string) (items []string) {
	if i := slices.Index(s.Args, flag); i >= 0 && i+1 < len(s.Args) {
		items = strings.FieldsFunc(s.Args[i+1], func(r rune) bool { return r == ',' })
		s.Args = slices.Delete(slices.Clone(s.Args), i, i+2)
	}
	return items
}

func (s Submission) java(ctx context.Context, own []string, args ...string) error {
	home, classPath := s.Install.Home, s.Install.ClassPath
	if home != "" {
		// Only one of lib and lib-worker is used. With both, Storm would find two copies of defaults.yaml, and
		// refuse to start.
		lib := filepath.Join(home, "lib")
		if jars, _ := os.ReadDir(lib); len(jars) == 0 {
			lib += "-worker"
		}
		classPath = []string{filepath.Join(home, "*"), filepath.Join(lib, "*"), filepath.Join(home, "extlib", "*")}
	}
	classPath = slices.Concat(classPath, filepath.SplitList(os.Getenv("STORM_EXT_CLASSPATH")), own, s.ClassPath)
	if user, err := os.UserHomeDir(); err == nil {
		classPath = append(classPath, filepath.Join(user, ".storm"))
	}
	classPath = append(classPath, cmp.Or(os.Getenv("STORM_CONF_DIR"), os.Getenv("JSTORM_CONF_DIR"), filepath.Join(home, "conf")))
	var realms []string
	if file := os.Getenv("KRB5_CONFIG"); file != "" {
		realms = []string{"-Djava.security.krb5.conf=" + file} // A JVM ignores the variable.
	}
	cmd := exec.CommandContext(ctx, s.Install.Java, slices.Concat(realms, strings.Fields(os.Getenv("STORM_JAR_JVM_OPTS")), []string{
		"-cp", strings.Join(classPath, string(os.PathListSeparator)), "-Dstorm.home=" + home, "-Djstorm.home=" + home,
	}, args)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, s.Stdout, s.Stderr
	return cmd.Run()
}

type fetchedArtifact struct{ name, file string }

// fetchArtifacts reads items as Storm writes them: GROUP:NAME:VERSION^GROUP:NAME for an artifact, and NAME^URL for a repository.
func fetchArtifacts(ctx context.Context, items, repositories []string, dir string, progress io.Writer) (fetched []fetchedArtifact, _ error) {
	if len(items) == 0 {
		return nil, nil
	}
	var requests []maven.Request
	for _, item := range items {
		parts := strings.Split(item, "^")
		a, err := maven.Parse(parts[0])
		if err != nil {
			return nil, err
		}
		requests = append(requests, maven.Request{Artifact: a, Without: parts[1:]})
	}
	var address string
	if len(repositories) > 1 {
		return nil, fmt.Errorf("gale reads one repository, which must have them all, not %d", len(repositories))
	} else if len(repositories) == 1 {
		_, address, _ = strings.Cut(repositories[0], "^")
	}
	repository, err := maven.Open(address, maven.SettingsFiles())
	if err != nil {
		return nil, err
	}
	jars, err := repository.Resolve(ctx, requests...)
	if err != nil {
		return nil, err
	}
	files, err := download(ctx, repository, jars, dir, progress)
	for i, file := range files {
		a := jars[i]
		fetched = append(fetched, fetchedArtifact{strings.ReplaceAll(a.Group+":"+a.Name+":jar:"+a.Classifier+":"+a.Version, "::", ":"), file})
	}
	return fetched, err
}
