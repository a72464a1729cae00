package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/compat/stormclient"
)

const (
	serverClassPathFlag = "storm-server-classpath"
	javaDebugFlag       = "java-debug"
	localZooKeeperFlag  = "local-zookeeper"
)

// dependencyFlagNames are the names of the flags that dependencyFlags adds.
var dependencyFlagNames = []string{"jars", "artifacts", "artifactRepositories", "mavenLocalRepositoryDirectory", "proxyUrl", "proxyUsername", "proxyPassword"}

// mainClassFlagNames are the flags that Storm's script takes from among a main class's arguments.
var mainClassFlagNames = slices.Concat(dependencyFlagNames, []string{serverClassPathFlag, javaDebugFlag, localZooKeeperFlag, ttlFlag})

// dependencyFlags returns the given flags, followed by those that add jars to a main class's.
func dependencyFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		&cli.StringSliceFlag{Name: "jars", Usage: "add these `FILES`, with commas between, to a main class's jar", KeepSpace: true},
		&cli.StringSliceFlag{Name: "artifacts", Usage: "add these Maven `ARTIFACTS`, with commas between, to a main class's jar"},
		&cli.StringSliceFlag{Name: "artifactRepositories", Usage: "also look for artifacts at each `NAME^URL`, with commas between"},
		&cli.StringFlag{Name: "mavenLocalRepositoryDirectory", Usage: "look for artifacts in `DIRECTORY` first, and keep them there"},
		&cli.StringFlag{Name: "proxyUrl", Usage: "download artifacts through the proxy at `URL`"},
		&cli.StringFlag{Name: "proxyUsername", Usage: "log in to that proxy as `USER`"},
		&cli.StringFlag{Name: "proxyPassword", Usage: "log in to that proxy with `PASSWORD`"})
}

var artifactItem = regexp.MustCompile(`(?:[\[(][^\])]*[\])]|[^,])+`)

// splitArtifacts splits a list at its commas, except those inside a range of versions.
func splitArtifacts(list string) []string { return artifactItem.FindAllString(list, -1) }

func javaLauncher(c *cli.Context) mainclass.Launcher {
	items := func(flag string) []string {
		return strings.FieldsFunc(strings.Join(c.StringSlice(flag), ","), func(r rune) bool { return r == ',' })
	}
	return mainclass.Launcher{
		Sources: confSources(c), Stdout: c.App.Writer, Stderr: c.App.ErrWriter, ServerClassPath: c.Bool(serverClassPathFlag),
		Dependencies: runtimes.Dependencies{
			Jars: items("jars"), Artifacts: splitArtifacts(strings.Join(c.StringSlice("artifacts"), ",")), Repositories: items("artifactRepositories"),
			LocalRepository: c.String("mavenLocalRepositoryDirectory"),
			ProxyURL:        c.String("proxyUrl"), ProxyUser: c.String("proxyUsername"), ProxyPassword: c.String("proxyPassword"),
		},
	}
}

// runsMainClass reports whether these arguments of a verb are a jar, a main class, and that class's own.
func runsMainClass(verb string, args []string) bool {
	if len(args) < 2 || verb != "local" {
		return len(args) >= 2 && verb == "jar"
	}
	return args[1] == pack.FluxClass || strings.EqualFold(filepath.Ext(args[0]), ".jar") && !submit.IsPackedProgram(args[0])
}

// isRunAsStorm reports whether the program was started through a link named storm.
func isRunAsStorm() bool { return filepath.Base(os.Args[0]) == stormclient.LinkName }
