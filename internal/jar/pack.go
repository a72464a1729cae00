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

	"github.com/gale/gale/internal/plan"
)

const launcherScript = `#!/bin/sh
echo 'This component is written in Go and needs a gale supervisor: it cannot run as a shell component of Storm.' >&2
exit 1
`

// Contents is what goes into a Go topology's jar.
type Contents struct {
	// Binaries maps "GOOS/GOARCH" to the path of an executable.
	Binaries map[string]string
	// Args are the arguments that each worker gives the program.
	Args []string
	// Topology is what the program described.
	Topology plan.Topology
	// Resources, if not nil, holds the scripts of shell components and other files.
	Resources fs.FS
}

// Pack writes a jar to w. Entries are stored as they are, since compressing a
// binary takes longer than sending it. Equal contents give equal bytes.
func Pack(w io.Writer, c Contents) error {
	if len(c.Binaries) == 0 {
		return errors.New("a Go topology's jar needs at least one binary")
	}
	p := packer{zip.NewWriter(w)}
	m := Manifest{Version: Version, Binaries: map[string]string{}, Args: c.Args, NativeInputs: nativeInputs(&c.Topology)}
	for _, platform := range slices.Sorted(maps.Keys(c.Binaries)) {
		name := path.Join(ownFolder, platform, "worker")
		m.Binaries[platform] = name
		if err := p.add(name, 0o755, func() (io.ReadCloser, error) { return os.Open(c.Binaries[platform]) }); err != nil {
			return err
		}
	}
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	if err := errors.Join(p.addBytes(manifestName, manifest), p.addBytes(launcherName, []byte(launcherScript))); err != nil {
		return err
	}
	if c.Resources != nil {
		if err := p.addTree(c.Resources); err != nil {
			return err
		}
	}
	return p.zip.Close()
}

type packer struct{ zip *zip.Writer }

func (p packer) addTree(tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if strings.EqualFold(name, ownFolder) {
			return fmt.Errorf("resource %q has a name that gale reserves: rename it", name)
		}
		if d.IsDir() {
			return nil
		}
		info, err := fs.Stat(tree, name) // A link to a file is packed as that file.
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("resource %q is a link to a folder, or a special file: put a copy in its place", name)
		}
		return p.add(name, info.Mode().Perm(), func() (io.ReadCloser, error) { return tree.Open(name) })
	})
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
