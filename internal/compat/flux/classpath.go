package flux

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// parserPackage is where Java looks for a resource whose name does not start with a slash.
const parserPackage = "org/apache/storm/flux/parser"

// ClassPath lists jars and directories, as a JVM takes them. DIRECTORY/* stands for all jars in that directory.
type ClassPath []string

// ProjectClassPath returns the directories that would be on the class path, if the project around a Flux file were built.
func ProjectClassPath(file string) ClassPath {
	dir, _ := filepath.Abs(filepath.Dir(file)) // Without a working directory, the file itself cannot be read.
	places := ClassPath{dir}
	if project := projectDir(file); project != "" {
		places = append(places, filepath.Join(project, "src", "main", "resources"), filepath.Join(project, "resources"), filepath.Join(project, "multilang"))
	}
	return slices.Compact(places)
}

// projectDir returns the closest directory above a file that is a project of Maven, Gradle, sbt or Leiningen, or "".
func projectDir(file string) string {
	dir, _ := filepath.Abs(file)
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		for _, mark := range []string{"src/main/resources", "pom.xml", "build.gradle", "build.gradle.kts", "build.sbt", "project.clj"} {
			if _, err := os.Stat(filepath.Join(dir, mark)); err == nil {
				return dir
			}
		}
	}
	return ""
}

// open finds a resource as Flux does. Unlike Flux, it also takes a name without a slash to start at the top.
func (c ClassPath) open(resource string) (fs.File, error) {
	names := []string{resource}
	if !strings.HasPrefix(resource, "/") {
		names = []string{parserPackage + "/" + resource, resource}
	}
	for _, name := range names {
		for _, place := range c.expanded() {
			if file, err := openIn(place, strings.TrimPrefix(path.Clean("/"+name), "/")); !errors.Is(err, fs.ErrNotExist) {
				return file, err
			}
		}
	}
	return nil, fmt.Errorf("the resource %s: %w in %s", resource, fs.ErrNotExist, strings.Join(c, ", "))
}

func (c ClassPath) expanded() (places []string) {
	for _, place := range c {
		if filepath.Base(place) != "*" {
			places = append(places, place)
			continue
		}
		entries, _ := os.ReadDir(filepath.Dir(place)) // A JVM also passes over what it cannot read.
		for _, entry := range entries {
			if strings.EqualFold(filepath.Ext(entry.Name()), ".jar") {
				places = append(places, filepath.Join(filepath.Dir(place), entry.Name()))
			}
		}
	}
	return places
}

func openIn(place, name string) (fs.File, error) {
	if info, err := os.Stat(place); err == nil && info.IsDir() {
		return os.DirFS(place).Open(name)
	}
	jar, err := zip.OpenReader(place)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fs.ErrNotExist
	}
	file, err := jar.Open(name)
	if err != nil {
		return nil, errors.Join(err, jar.Close())
	}
	return jarEntry{file, jar}, nil
}

// jarEntry closes its jar along with itself.
type jarEntry struct {
	fs.File
	jar *zip.ReadCloser
}

func (e jarEntry) Close() error { return errors.Join(e.File.Close(), e.jar.Close()) }
