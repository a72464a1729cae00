// Package javahost has the jars of the component host for Java, and makes the command that starts it. The jars are
// generated from the directory javahost at the top of the repository, so building gale needs no JDK.
package javahost

//go:generate go run ../../../javahost/build

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/compat/stockworker"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/workerlink"
)

// jars has the component host's jar for each family, under its name, and the jar of the plug-in host.
//
//go:embed storm.jar jstorm.jar plugins.jar
var jars embed.FS

const mainClass = "gale.host.Main"

// Plugins names the jar that runs Nimbus's plug-ins.
const Plugins = "plugins"

// WriteJar writes the jar of a family, or that of [Plugins], into a directory, and returns its path.
func WriteJar(dir, name string) (string, error) {
	path := filepath.Join(dir, "gale-host.jar")
	content, err := jars.ReadFile(name + ".jar")
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o644)
}

// Launch describes the JVM of one worker.
type Launch struct {
	// Conf is the configuration of the worker's host. The directories that it names must be absolute.
	Conf conf.Config
	// Worker's ID must be no secret, since it is among the JVM's arguments.
	Worker  jvm.Worker
	Code    jvm.Code
	Install jvm.Install
	// FilesDir gets the files that the JVM only reads. WorkDir is its working directory.
	FilesDir, WorkDir string
}

// Prepared is the result of [Launch.Prepare].
type Prepared struct {
	Host workerlink.Host
	// Reads are the files that the JVM's account must be able to read.
	Reads []string
	// Dropped are the collector flags that were left out, since the JVM lacks them.
	Dropped []string
}

// Prepare writes the JVM's files, and returns its command. The JVM gets the class path and the options of a stock
// worker.
func (l Launch) Prepare(ctx context.Context) (p Prepared, _ error) {
	jar, err := WriteJar(l.FilesDir, jvm.Family(l.Install.Runtime))
	if err != nil {
		return p, err
	}
	command, err := stockworker.JVMCommand(l.Conf, l.Worker, l.Code, l.Install,
		stockworker.Places{Files: l.FilesDir, Work: l.WorkDir, Code: l.Code.Dir, FirstClasses: jar})
	if err != nil {
		return p, err
	}
	options, dropped, err := jvm.FilterGCFlags(ctx, l.Install.Java, command.Options)
	return Prepared{
		Host: workerlink.Host{
			Program: l.Install.Java, Args: slices.Concat(collectorDefaults(options, append(os.Environ(), command.Env...)), options, []string{mainClass}), Dir: command.Dir, Env: command.Env,
			CodeFile: filepath.Join(l.Code.Dir, "stormcode.ser"), ConfFile: filepath.Join(l.Code.Dir, "stormconf.ser"),
		},
		Reads: command.Reads, Dropped: dropped,
	}, err
}

// MakeWorkDir fills the working directory as Storm does, apart from the links to blobs.
func (l Launch) MakeWorkDir(resourceDir, logDir string) error {
	if err := os.MkdirAll(filepath.Join(l.WorkDir, "tmp"), 0o700); err != nil {
		return err
	}
	return errors.Join(os.Symlink(logDir, filepath.Join(l.WorkDir, "artifacts")), os.Symlink(resourceDir, filepath.Join(l.WorkDir, "resources")))
}

var collectorChoice = regexp.MustCompile(`^-XX:[+-]Use\w+GC$|^-Xmn|^-XX:((Max)?New(Size|Ratio)|MaxGCPauseMillis|G1\w+)=|^-XX:(Flags|VMOptionsFile)=|^@`)

const (
	// youngBytes is the young generation at the start. It is as large as it can be while a worker stays small.
	youngBytes = 80 << 20
	// maxParallelHeap is the largest heap whose full collection pauses for no more than a few seconds.
	maxParallelHeap = 4 << 30
)

// collectorDefaults returns options for the garbage collector, unless the user has chosen any. Tuples die young, and
// the parallel collector has the cheapest barriers. Left alone, it would grow the young generation to its limit. Here
// it does so only while collections take over a tenth of the time.
func collectorDefaults(options, env []string) []string {
	// A JVM that is given two collectors does not start.
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains([]string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}, name) {
			options = append(strings.Fields(strings.ReplaceAll(value, `"`, "")), options...)
		}
	}
	heap, _ := conf.WorkerMemory(conf.Config{"worker.childopts": strings.Join(options, " ")}, nil, 0)
	if heap == 0 || heap > maxParallelHeap || slices.ContainsFunc(options, collectorChoice.MatchString) {
		return nil
	}
	// The maximum is the JVM's own default. Unless it is stated, some heap sizes draw a warning.
	return []string{"-XX:+UseParallelGC", fmt.Sprint("-XX:NewSize=", min(youngBytes, heap/4)), fmt.Sprint("-XX:MaxNewSize=", heap/3), "-XX:GCTimeRatio=9"}
}
