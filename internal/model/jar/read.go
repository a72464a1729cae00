package jar

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Limits on a jar. The sizes count only the resources directory, since only that is unpacked.
const (
	maxEntries       = 1_000_000
	maxUnpackedBytes = 16 << 30
	maxManifestBytes = 4 << 20
	// The usual file systems take no longer path, and no longer name within it.
	maxPathBytes, maxNameBytes = 1024, 255
	// Resources may take freeBytes plus maxExpansion times the size of the jar.
	freeBytes    = 256 << 20
	maxExpansion = 100
)

// Inspect checks the names and sizes in the jar at path, and returns its
// manifest. That is nil unless the jar holds a Go topology.
func Inspect(path string) (*Manifest, error) {
	a, err := open(path)
	if err != nil {
		return nil, err
	}
	defer a.file.Close()
	return a.manifest, nil
}

// ReadLabel checks the jar at path as Inspect does, and returns the topology that gale has packed it with.
func ReadLabel(path string) (l Label, err error) {
	a, err := open(path)
	if err != nil {
		return l, err
	}
	defer a.file.Close()
	if found, err := a.readJSON(labelName, &l, &l.Version); found {
		return l, err
	}
	return l, errors.New("gale has not packed this jar: submit it with gale jar and its main class")
}

// Unpack checks the jar at path as Inspect does, and writes what lies under its
// resources/ into dir, which it makes if need be. A Go topology's binaries come
// out executable. A failure can leave dir partly filled: unpack aside, then rename.
func Unpack(path, dir string) error {
	a, err := open(path)
	if err != nil {
		return err
	}
	defer a.file.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var binaries []string
	if a.manifest != nil {
		binaries = slices.Collect(maps.Values(a.manifest.Binaries))
	}
	for name, entry := range a.resources {
		mode := fs.FileMode(0o644)
		if entry.Mode()&0o100 != 0 || slices.Contains(binaries, name) {
			mode = 0o755
		}
		if err := extract(root, name, entry, mode); err != nil {
			return fmt.Errorf("unpack jar entry %q: %w", entry.Name, err)
		}
	}
	return nil
}

func extract(root *os.Root, name string, entry *zip.File, mode fs.FileMode) error {
	if entry.Mode().IsDir() {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// This reader fails past the entry's declared size, which open has checked.
	in, err := entry.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// archive is a jar that passed the checks.
type archive struct {
	file *os.File
	// resources is keyed by the name within the resources directory. Of two entries with one name, the last wins.
	resources map[string]*zip.File
	manifest  *Manifest
}

func open(path string) (*archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{file: file, resources: map[string]*zip.File{}}
	if err = a.index(); err == nil {
		err = a.readManifest()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return a, nil
}

func (a *archive) index() error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	r, err := zip.NewReader(a.file, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // checkEntry names the culprit.
		return fmt.Errorf("the file (%d bytes) is not a jar, or is cut short: %w", info.Size(), err)
	}
	if len(r.File) > maxEntries {
		return fmt.Errorf("the jar has %d entries; the limit is %d", len(r.File), maxEntries)
	}
	limit := uint64(min(freeBytes+maxExpansion*info.Size(), maxUnpackedBytes))
	room := limit
	for _, entry := range r.File {
		if err := checkEntry(entry); err != nil {
			return err
		}
		name, ok := strings.CutPrefix(path.Clean(entry.Name), resourcePrefix)
		if !ok {
			continue
		}
		if err := checkResource(name, entry); err != nil {
			return err
		}
		if entry.UncompressedSize64 > room {
			return fmt.Errorf("at entry %q the jar's resources expand past %d bytes, the limit for a jar of %d bytes: "+
				"store large files uncompressed, or ship them apart", entry.Name, limit, info.Size())
		}
		room -= entry.UncompressedSize64
		a.resources[name] = entry
	}
	return a.checkDirectories()
}

func checkEntry(entry *zip.File) error {
	parts := strings.FieldsFunc(entry.Name, func(r rune) bool { return r == '/' || r == '\\' })
	// Some Java build tools write an entry for the root itself.
	absolute := strings.HasPrefix(entry.Name, "/") && len(parts) > 0
	switch mode := entry.Mode(); {
	case absolute || slices.Contains(parts, ".."):
		return fmt.Errorf("jar entry %q escapes its folder: names must be relative and free of \"..\"", entry.Name)
	case !mode.IsRegular() && !mode.IsDir():
		return fmt.Errorf("jar entry %q is a link or a special file: pack the file itself", entry.Name)
	}
	return nil
}

// checkResource and checkDirectories refuse at the submit what would otherwise fail later, on every supervisor.
func checkResource(name string, entry *zip.File) error {
	const encrypted = 1
	tooLong := func(part string) bool { return len(part) > maxNameBytes }
	switch {
	case len(name) > maxPathBytes || strings.ContainsRune(name, 0) || slices.ContainsFunc(strings.Split(name, "/"), tooLong):
		return fmt.Errorf("jar entry %.200q has a name that no file can have: rename it", entry.Name)
	case entry.Method != zip.Store && entry.Method != zip.Deflate || entry.Flags&encrypted != 0:
		return fmt.Errorf("jar entry %q is encrypted, or compressed otherwise than by deflate: pack it with the jar tool", entry.Name)
	}
	return nil
}

func (a *archive) checkDirectories() error {
	for name := range a.resources {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if a.hasFile(dir) {
				return fmt.Errorf("jar entry %q is both a file and a folder", resourcePrefix+dir)
			}
		}
	}
	return nil
}

func (a *archive) hasFile(name string) bool {
	entry, ok := a.resources[name]
	return ok && entry.Mode().IsRegular()
}

// readJSON reads one of gale's own files into v, and reports whether the jar has that file. version points to v's
// field of that name.
func (a *archive) readJSON(name string, v any, version *int) (found bool, err error) {
	entry, ok := a.resources[name]
	if !ok {
		return false, nil
	}
	if entry.UncompressedSize64 > maxManifestBytes {
		return true, fmt.Errorf("%s has %d bytes; the limit is %d", entry.Name, entry.UncompressedSize64, maxManifestBytes)
	}
	in, err := entry.Open()
	if err == nil {
		defer in.Close()
		err = json.NewDecoder(in).Decode(v)
	}
	if *version > Version {
		return true, fmt.Errorf("%s has version %d, and this gale reads up to %d: upgrade it", entry.Name, *version, Version)
	}
	if err != nil {
		return true, fmt.Errorf("read %s: %w", entry.Name, err)
	}
	return true, nil
}

func (a *archive) readManifest() error {
	var m Manifest
	if found, err := a.readJSON(manifestName, &m, &m.Version); !found || err != nil {
		return err
	}
	if m.Version < 1 || len(m.Binaries) == 0 {
		return fmt.Errorf("%s lacks its version or its binaries: pack the topology again", manifestName)
	}
	for platform, name := range m.Binaries {
		if !a.hasFile(name) {
			return fmt.Errorf("%s names %q for %s, which is not in the jar: pack the topology again", manifestName, name, platform)
		}
	}
	a.manifest = &m
	return nil
}

// ScriptArgs returns the arguments of a Python program, from the directory that its jar was unpacked to. A directory
// that gale has not packed has none.
func ScriptArgs(dir string) ([]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(labelName)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var label Label
	if err == nil {
		err = json.Unmarshal(text, &label)
	}
	return label.ScriptArgs, err
}
