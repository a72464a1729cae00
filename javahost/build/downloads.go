package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/internal/compat/maven"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
)

const cacheDir = ".cache/javahost"

// classPath returns the jars of the release that a target is compiled against.
func (t target) classPath(ctx context.Context) (string, error) {
	repository, err := maven.Open("", maven.SettingsFiles())
	if err != nil {
		return "", err
	}
	home, err := runtimes.Install(ctx, conf.Config{conf.RuntimeDir.Name: cacheDir}, repository, t.release, os.Stderr)
	classPath := filepath.Join(home, "lib", "*")
	if err != nil || t.extra == "" {
		return classPath, err
	}
	extra, err := library(ctx, t.extra, "*:*")
	return classPath + string(os.PathListSeparator) + extra, err
}

// library returns the class path of an artifact and its dependencies, apart from the excluded ones.
func library(ctx context.Context, id string, excluded ...string) (string, error) {
	dir := filepath.Join(cacheDir, strings.ReplaceAll(id, ":", "-"))
	classPath := filepath.Join(dir, "*")
	if _, err := os.Stat(dir); err == nil {
		return classPath, nil
	}
	request, err := maven.ParseRequest(id)
	if err != nil {
		return "", err
	}
	repository, err := maven.Open("", maven.SettingsFiles())
	if err != nil {
		return "", err
	}
	request.Without = excluded
	jars, err := repository.Resolve(ctx, request)
	if err != nil {
		return "", err
	}
	staging := dir + ".new"
	if err := os.MkdirAll(staging, 0o755); err != nil {
		return "", err
	}
	for _, jar := range jars {
		if err := repository.Download(ctx, jar, filepath.Join(staging, jar.File())); err != nil {
			return "", err
		}
	}
	return classPath, os.Rename(staging, dir)
}
