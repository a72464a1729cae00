package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// target is one jar.
type target struct {
	// name is that of the jar, and of the directory of its own sources.
	name string
	// release is compiled against. It is one whose classes Java 8 can read.
	release string
	// packages renames those of Storm in the common sources. A target without it does not use the common sources.
	packages *strings.Replacer
	// extra is one more artifact to compile against, without its dependencies.
	extra string
}

var (
	storm   = target{name: "storm", release: "storm@2.4.0", packages: strings.NewReplacer()}
	jstorm  = target{name: "jstorm", release: "jstorm@2.2.1", packages: strings.NewReplacer("org.apache.storm", "backtype.storm", "com.esotericsoftware", "com.alibaba.jstorm.esotericsoftware")}
	plugins = target{name: "plugins", release: "storm@2.4.0", extra: "org.apache.storm:storm-server:2.4.0"}
)

// These entries of a jar say what it was built from, and by which major version of javac.
const (
	sourcesEntry  = "META-INF/gale/sources.sha256"
	compilerEntry = "META-INF/gale/javac"
)

// files maps paths to contents.
type files map[string][]byte

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func readFiles(tree fs.FS) (files, error) {
	all := files{}
	return all, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path], err = fs.ReadFile(tree, path)
		}
		return err
	})
}

func (t target) jar() string { return filepath.Join(jarsDir, t.name+".jar") }

func (t target) sources() (files, error) {
	all, err := readFiles(os.DirFS("javahost/src/" + t.name))
	if err != nil || t.packages == nil {
		return all, err
	}
	common, err := readFiles(os.DirFS("javahost/src/common"))
	for name, text := range common {
		all[name] = []byte(t.packages.Replace(string(text)))
	}
	return all, err
}

func digest(sources files) []byte {
	hash := sha256.New()
	for _, name := range sources.names() {
		fmt.Fprintf(hash, "%s %d\n%s", name, len(sources[name]), sources[name])
	}
	return fmt.Appendf(nil, "%x\n", hash.Sum(nil))
}

func compile(ctx context.Context, classPath, out string, sources []string) error {
	// The empty source path keeps javac from the sources in JStorm's jar. From JDK 20 on, the option for Java 8 is itself
	// a warning.
	return java(ctx, "javac", append([]string{
		"--release", "8", "-Xlint:all,-options", "-Werror", "-proc:none", "-encoding", "UTF-8", "-sourcepath", out, "-cp", classPath, "-d", out,
	}, sources...)...)
}

// build returns the entries of the target's jar.
func (t target) build(ctx context.Context, scratch string) (files, error) {
	sources, err := t.sources()
	if err != nil {
		return nil, err
	}
	classPath, err := t.classPath(ctx)
	if err != nil {
		return nil, err
	}
	out := filepath.Join(scratch, t.name, "classes")
	var paths []string
	for _, name := range sources.names() {
		path := filepath.Join(scratch, t.name, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, sources[name], 0o644)); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	if err := errors.Join(os.MkdirAll(out, 0o755), compile(ctx, classPath, out, paths)); err != nil {
		return nil, err
	}
	entries, err := readFiles(os.DirFS(out))
	version, versionErr := exec.CommandContext(ctx, "javac", "-version").Output()
	entries[sourcesEntry], entries[compilerEntry] = digest(sources), regexp.MustCompile(`\d+`).Find(version)
	return entries, errors.Join(err, versionErr)
}

// write builds the jar. Its entries are sorted and have one time, so the same input gives the same bytes.
func (t target) write(ctx context.Context, scratch string) error {
	entries, err := t.build(ctx, scratch)
	if err != nil {
		return err
	}
	var jar bytes.Buffer
	w := zip.NewWriter(&jar)
	for _, name := range entries.names() {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err == nil {
			_, err = entry.Write(entries[name])
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), os.WriteFile(t.jar(), jar.Bytes(), 0o644))
}

// check compiles the source, and compares the result with the jar. Another major version of javac writes other
// classes, so under such a one only the digest of the source is compared.
func (t target) check(ctx context.Context, scratch string) error {
	built, err := t.build(ctx, scratch)
	if err != nil {
		return err
	}
	jar, err := zip.OpenReader(t.jar())
	if err != nil {
		return err
	}
	defer jar.Close()
	stored, err := readFiles(jar)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored[compilerEntry], built[compilerEntry]) {
		fmt.Fprintf(os.Stderr, "%s was built by javac %s, so its classes are not compared with those of javac %s\n", t.jar(), stored[compilerEntry], built[compilerEntry])
		stored, built = files{"": stored[sourcesEntry]}, files{"": built[sourcesEntry]}
	}
	if !maps.EqualFunc(stored, built, bytes.Equal) {
		return fmt.Errorf("%s does not match its source; run: go generate ./%s", t.jar(), jarsDir)
	}
	return nil
}
