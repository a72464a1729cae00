package blobs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/thrift/gale"
)

// Package is a topology's jar, and its libraries by name. Jar has no Path if none was uploaded.
type Package struct {
	Jar       Upload
	Libraries map[string]Upload
}

const (
	maxLibraries = 512
	// emptyJar is a zip file's last record. It stands for the jar of a topology that has only libraries.
	emptyJar = "PK\x05\x06\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

var libraryName = regexp.MustCompile(`^\w[\w.+-]{0,127}$`)

// split reads a path from a client of JStorm, which treats a jar's location as a directory. library is empty for
// the jar itself.
func (in *Inbox) split(path string) (directory, library string) {
	base, rest, _ := strings.Cut(strings.TrimPrefix(path, in.dir+"/"), "/")
	directory = in.dir + "/" + base
	if !strings.HasPrefix(path, directory) {
		return path, ""
	}
	if rest == uploadPrefix+base+".jar" {
		return directory, ""
	}
	// JStorm 0.9.4 has no directory lib.
	return directory, strings.TrimPrefix(rest, "lib/")
}

// BeginLibrary starts the upload of a library beside a jar.
func (in *Inbox) BeginLibrary(path string, now time.Time) error {
	directory, name := in.split(path)
	in.mu.Lock()
	defer in.mu.Unlock()
	jar, err := in.find(directory, now)
	switch {
	case err != nil:
		return err
	case !libraryName.MatchString(name):
		return fmt.Errorf("%.300q cannot name a library: use up to 128 letters, digits and . _ + -", name)
	case len(jar.libraries) == maxLibraries:
		return fmt.Errorf("a topology may have %d libraries: pack some into its jar", maxLibraries)
	case jar.libraries == nil:
		jar.libraries = map[string]string{}
	}
	location, err := in.begin(nil, now)
	if err == nil {
		jar.libraries[name] = location
	}
	return err
}

// Locate returns the location of the upload that a JStorm client's path names. Any other path is returned
// unchanged, and matches no upload.
func (in *Inbox) Locate(path string, now time.Time) string {
	directory, name := in.split(path)
	in.mu.Lock()
	defer in.mu.Unlock()
	jar, err := in.find(directory, now)
	switch {
	case err == nil && name == "":
		return directory
	case err == nil && jar.libraries[name] != "":
		return jar.libraries[name]
	}
	return path
}

// TakePackage is like [Inbox.Take], for a JStorm client's directory or its jar. An empty path gives an empty
// package.
func (in *Inbox) TakePackage(path string, now time.Time) (p Package, err error) {
	if path == "" {
		return p, nil
	}
	directory, _ := in.split(path)
	in.mu.Lock()
	defer in.mu.Unlock()
	jar, err := in.find(directory, now)
	if err != nil {
		return p, err
	}
	if jar.size == 0 && len(jar.libraries) == 0 {
		in.drop(directory)
		return p, nil
	}
	if jar.size == 0 {
		if err := in.append(directory, jar, []byte(emptyJar)); err != nil {
			return p, err
		}
	}
	p.Libraries = map[string]Upload{}
	for name, location := range jar.libraries {
		p.Libraries[name], err = in.take(location, now)
		if err != nil {
			return p, fmt.Errorf("the library %s: %w", name, err)
		}
	}
	p.Jar, err = in.take(directory, now)
	return p, err
}

// AsUpload presents a stored version as a finished upload. The upload's file is missing if the version is not
// stored.
func (s *Store) AsUpload(blob gale.Blob) Upload {
	path, _ := s.file(blob) // a key that is refused has no file
	return Upload{path, blob.Version}
}

// CopyTo makes path hold a version, by a hard link if it can.
func (s *Store) CopyTo(blob gale.Blob, path string) error {
	source := s.AsUpload(blob).Path
	own, err := os.Stat(source)
	if there, _ := os.Stat(path); err != nil || os.SameFile(own, there) {
		return err
	}
	temporary := path + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(temporary)); err != nil {
		return err
	}
	if os.Link(source, temporary) == nil {
		return os.Rename(temporary, path)
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // It does nothing after success.
	_, err = pending.Write(content)
	if err := errors.Join(err, fileperm.ChownLike(pending.File, s.dir)); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
