package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/gale/gale"
)

const (
	galeModule = "github.com/gale/gale"
	// libraryDir holds the project's copy of gale's library. With it the project builds where gale's
	// module cannot be fetched, and against the very version of the gale command that wrote it.
	libraryDir = "third_party/gale"
)

// The module's path starts with example.com, because a bare name could be that of a package in the standard library.
const goModTemplate = `module example.com/%[1]s

go 1.26.0

require %[2]s %[3]s

// gale new has copied gale's library here. To fetch it instead, delete this line and that directory.
replace %[2]s => ./%[4]s
`

// writeModule makes dir a Go module that depends on gale.
func writeModule(dir, project string) error {
	name := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(project, "-"), "-")
	if name == "" {
		name = "topology"
	}
	// gale's own checksums cover all that its library imports.
	sums, err := gale.LibrarySource.ReadFile("go.sum")
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, "go.mod"), fmt.Appendf(nil, goModTemplate, name, galeModule, version(), libraryDir), 0o666),
		os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o666),
		copyLibrary(filepath.Join(dir, libraryDir)))
}

// version returns this program's module version, or v0.0.0 if it was built from uncommitted changes.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		return info.Main.Version
	}
	return "v0.0.0"
}

// copyLibrary copies gale's library into dir. It leaves the tests out, so that the project does not depend on what
// they import.
func copyLibrary(dir string) error {
	return fs.WalkDir(gale.LibrarySource, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, name), 0o777)
		case strings.HasSuffix(name, "_test.go"):
			return nil
		}
		data, err := gale.LibrarySource.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), data, 0o666)
	})
}
