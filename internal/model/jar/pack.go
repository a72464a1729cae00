package jar

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// Contents is what goes into a jar.
type Contents struct {
	Name     string
	Topology model.Topology
	Conf     conf.Config
	// Binaries maps "GOOS/GOARCH" to the path of an executable. Only a Go topology has any.
	Binaries map[string]string
	// Args are the arguments that each worker gives the program.
	Args []string
	// Resources, if not nil, holds the scripts of shell components and other files.
	Resources fs.FS
	// ExtraFiles maps the names of further resources to their paths. They replace those of the same name in
	// Resources.
	ExtraFiles map[string]string
}

// Pack writes a jar to w. Entries are stored as they are, since compressing a
// binary takes longer than sending it. Equal contents give equal bytes.
func Pack(w io.Writer, c Contents) error {
	p := packer{zip.NewWriter(w), c}
	for _, arg := range p.Args {
		if !utf8.ValidString(arg) {
			return fmt.Errorf("the argument %q is not UTF-8, so a jar cannot hold it", arg)
		}
	}
	label := Label{Version: Version, Name: c.Name, Description: model.Description{Topology: c.Topology, Conf: c.Conf}}
	if len(c.Binaries) == 0 {
		label.ScriptArgs = c.Args
	} else if err := p.addProgram(); err != nil {
		return err
	}
	if err := p.addJSON(labelName, label); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.ExtraFiles)) {
		if err := p.addFile(name, 0o644, c.ExtraFiles[name]); err != nil {
			return err
		}
	}
	if c.Resources != nil {
		if err := p.addResource(".", nil); err != nil {
			return err
		}
	}
	return p.zip.Close()
}

type packer struct {
	zip *zip.Writer
	Contents
}

func (p packer) addProgram() error {
	m := Manifest{Version: Version, Binaries: map[string]string{}, Args: p.Args, NativeInputs: nativeInputs(&p.Topology)}
	for _, platform := range slices.Sorted(maps.Keys(p.Binaries)) {
		m.Binaries[platform] = path.Join(ReservedDir, platform, "worker")
		if err := p.addFile(m.Binaries[platform], 0o755, p.Binaries[platform]); err != nil {
			return err
		}
	}
	return errors.Join(p.addJSON(manifestName, m), p.addBytes(launcherName, launcher(p.Args)))
}

// addResource packs a file or a directory, and follows symbolic links. above lists the directories that hold name, to
// detect a loop.
func (p packer) addResource(name string, above []fs.FileInfo) error {
	info, err := fs.Stat(p.Resources, name)
	switch {
	case err != nil:
		return fmt.Errorf("resource %q: %w", name, err)
	case strings.EqualFold(name, ReservedDir):
		return fmt.Errorf("resource %q has a name that gale reserves: rename it", name)
	case p.ExtraFiles[name] != "":
		return nil
	case info.Mode().IsRegular():
		return p.add(name, info.Mode().Perm(), func() (io.ReadCloser, error) { return p.Resources.Open(name) })
	case !info.IsDir():
		return fmt.Errorf("resource %q is a special file: remove it", name)
	case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return fmt.Errorf("resource %q is a link to a folder that holds it: remove it", name)
	}
	entries, err := fs.ReadDir(p.Resources, name)
	if err == nil && len(entries) == 0 && name != "." {
		_, err = p.zip.Create(resourcePrefix + name + "/")
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = p.addResource(path.Join(name, entries[i].Name()), append(above, info))
	}
	return err
}

func (p packer) addFile(name string, mode fs.FileMode, file string) error {
	return p.add(name, mode, func() (io.ReadCloser, error) { return os.Open(file) })
}

func (p packer) addJSON(name string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return p.addBytes(name, text)
}

func (p packer) addBytes(name string, data []byte) error {
	return p.add(name, 0o644, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
}

// add reads the content twice, because Java's ZipInputStream needs a stored
// entry's size and checksum ahead of its data.
func (p packer) add(name string, mode fs.FileMode, open func() (io.ReadCloser, error)) error {
	copyTo := func(w io.Writer) (uint64, error) {
		r, err := open()
		if err != nil {
			return 0, err
		}
		defer r.Close()
		n, err := io.Copy(w, r)
		return uint64(n), err
	}
	sum := crc32.NewIEEE()
	size, err := copyTo(sum)
	if err != nil {
		return err
	}
	header := &zip.FileHeader{
		Name: resourcePrefix + name, Method: zip.Store, ReaderVersion: 10,
		CRC32: sum.Sum32(), CompressedSize64: size, UncompressedSize64: size,
	}
	if utf8.ValidString(name) {
		const utf8Name = 1 << 11
		header.Flags = utf8Name
	}
	header.SetMode(mode)
	w, err := p.zip.CreateRaw(header)
	if err != nil {
		return err
	}
	sum.Reset()
	if _, err := copyTo(io.MultiWriter(w, sum)); err != nil {
		return err
	}
	if sum.Sum32() != header.CRC32 {
		return fmt.Errorf("%s changed while it was being packed: try again", name)
	}
	return nil
}
