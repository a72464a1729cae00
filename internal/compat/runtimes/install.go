// Package runtimes installs the jars of Storm and JStorm ([Install]), and runs programs from them: the submit
// client ([Submission]), and a ZooKeeper for gale dev ([StartZooKeeper]).
package runtimes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gale/gale/internal/compat/maven"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// unneeded lists dependencies that only Clojars has, or that no worker or client loads.
var unneeded = []string{"com.twitter:carbonite", "ring-cors:*", "org.apache.maven.plugins:*", "org.apache.hadoop:*"}

// rewriter renames the packages of Storm 0.10 in a jar. This release serves all of Storm 1, and needs no other jar.
var rewriter = maven.Artifact{Group: "org.apache.storm", Name: "storm-rename-hack", Version: "1.1.0"}

// mavenRequests returns the artifacts that a runtime's worker, client and ZooKeeper need.
func mavenRequests(runtime string) ([]maven.Request, error) {
	request := func(group, name string, without ...string) maven.Request {
		return maven.Request{Artifact: maven.Artifact{Group: group, Name: name, Version: jvm.Version(runtime)}, Without: without}
	}
	switch family := jvm.Family(runtime); {
	case family == "" || len(jvm.Numbers(runtime)) < 3:
		return nil, fmt.Errorf("%.100q is no runtime: name a release, as in storm@2.8.3 or jstorm@2.2.1", runtime)
	case family == jvm.JStorm:
		return []maven.Request{request("com.alibaba.jstorm", "jstorm-core", unneeded...)}, nil
	case jvm.Before(runtime, 1):
		return nil, errors.New("gale runs the workers of Storm 1 and 2; for an older cluster, see gale migrate import")
	case jvm.Before(runtime, 2):
		return []maven.Request{request("org.apache.storm", "storm-core", unneeded...)}, nil
	}
	return []maven.Request{request("org.apache.storm", "storm-client", unneeded...)}, nil
}

// Install downloads a runtime, unless it is installed already, and returns its home directory. If progress is a
// terminal, it shows a progress bar.
func Install(ctx context.Context, cfg conf.Config, repository *maven.Repository, runtime string, progress io.Writer) (string, error) {
	requests, err := mavenRequests(runtime)
	if err != nil {
		return "", err
	}
	if _, err := conf.Check(conf.Config{conf.TopologyRuntime.Name: runtime}); err != nil {
		return "", fmt.Errorf("%.100q is no runtime", runtime)
	}
	dir := jvm.InstallDir(cfg)
	if dir == "" {
		return "", fmt.Errorf("this user has no home: set %s", conf.RuntimeDir.Name)
	}
	home := filepath.Join(dir, runtime)
	if _, installed := jvm.Inspect(home); installed {
		return home, nil
	}
	jars, err := repository.Resolve(ctx, requests...)
	if errors.Is(err, maven.ErrNotFound) {
		return "", fmt.Errorf("%w; check the version, or give --repository", err)
	} else if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(dir, ".new")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := errors.Join(os.Chmod(staging, 0o755), os.Mkdir(filepath.Join(staging, "lib"), 0o755)); err != nil {
		return "", err
	}
	if _, err := download(ctx, repository, jars, filepath.Join(staging, "lib"), progress); err != nil {
		return "", err
	}
	if jvm.Family(runtime) == jvm.Storm && jvm.Before(runtime, 2) {
		// The rewriter goes into the home itself, from which only a client loads jars. It is optional, since only
		// a submit of a jar for Storm 0.10 needs it.
		file := filepath.Join(staging, rewriter.File())
		if err := repository.Download(ctx, rewriter, file); errors.Is(err, maven.ErrNotFound) {
			fmt.Fprintln(progress, "Going on without the package rewriter:", errors.Join(err, os.Remove(file)))
		} else if err != nil {
			return "", err
		}
	}
	err = os.Rename(staging, home)
	if _, installed := jvm.Inspect(home); installed {
		return home, nil // A concurrent install may have won the rename, which is as good.
	}
	return "", errors.Join(fmt.Errorf("%s holds no %s: move it away", home, runtime), err)
}

// download fetches jars into dir, and returns their paths in the same order.
func download(ctx context.Context, repository *maven.Repository, jars []maven.Artifact, dir string, progress io.Writer) (files []string, _ error) {
	if screen, ok := progress.(*os.File); !ok || !term.IsTerminal(int(screen.Fd())) {
		progress = io.Discard
	}
	bar := progressbar.NewOptions(len(jars), progressbar.OptionSetWriter(progress), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionClearOnFinish())
	for _, a := range jars {
		bar.Describe(a.File())
		file := filepath.Join(dir, a.File())
		if _, err := os.Stat(file); err == nil {
			file = filepath.Join(dir, a.Group+"-"+a.File())
		}
		if err := repository.Download(ctx, a, file); err != nil {
			return nil, err
		}
		files = append(files, file)
		_ = bar.Add(1) // A bar that cannot be drawn is no loss.
	}
	return files, nil
}
