// Package javahost has the jars of the component host for Java, and makes the command that starts it. The jars are
// generated from the directory javahost at the top of the repository, so building gale needs no JDK.
package javahost

//go:generate go run ../../../javahost/build

import (
	"context"
	"embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gale/gale/internal/compat/stockworker"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/workerlink"
)

// jars has a jar for each family, under its name.
//
//go:embed storm.jar jstorm.jar
var jars embed.FS

const mainClass = "gale.host.Main"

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
	jar := filepath.Join(l.FilesDir, "gale-host.jar")
	content, err := jars.ReadFile(jvm.Family(l.Install.Runtime) + ".jar")
	if err == nil {
		err = os.WriteFile(jar, content, 0o644)
	}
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
			Program: l.Install.Java, Args: slices.Concat(collectorDefaults(options), options, []string{mainClass}), Dir: command.Dir, Env: command.Env,
			CodeFile: filepath.Join(l.Code.Dir, "stormcode.ser"), ConfFile: filepath.Join(l.Code.Dir, "stormconf.ser"),
		},
		Reads: command.Reads, Dropped: dropped,
	}, err
}

// MakeWorkDir fills the working directory as Storm does, apart from the links to blobs. logDir may be empty.
func (l Launch) MakeWorkDir(resourceDir, logDir string) error {
	if err := os.MkdirAll(filepath.Join(l.WorkDir, "tmp"), 0o700); err != nil {
		return err
	}
	if logDir != "" {
		if err := os.Symlink(logDir, filepath.Join(l.WorkDir, "artifacts")); err != nil {
			return err
		}
	}
	return os.Symlink(resourceDir, filepath.Join(l.WorkDir, "resources"))
}

var collectorChoice = regexp.MustCompile(`^-XX:\+Use\w+GC$|^-Xmn|^-XX:(Max)?New(Size|Ratio)=`)

// collectorDefaults returns the options for the garbage collector, unless the user has chosen any.
func collectorDefaults(options []string) []string {
	if slices.ContainsFunc(options, collectorChoice.MatchString) {
		return nil
	}
	return []string{"-XX:+UseSerialGC", "-Xmn32m"}
}
