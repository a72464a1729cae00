// Package unpack extracts a blob that is an archive. Nothing is written outside the directory that is given.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// An archive may expand to freeBytes plus maxExpansion times its size.
const (
	freeBytes    = 256 << 20
	maxExpansion = 100
	maxEntries   = 1_000_000
)

// To extracts a zip or tar file into the new directory target. As in Storm, target becomes a plain file if the
// archive is a gzip file without a tar inside, or is no archive at all.
func To(target, archive string) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	x := &extractor{limit: freeBytes + maxExpansion*info.Size()}
	content := bufio.NewReader(f)
	if has(content, 0, "PK\x03\x04") || has(content, 0, "PK\x05\x06") {
		return x.into(target, func() error { return x.zip(f, info.Size()) })
	}
	if has(content, 0, "\x1f\x8b") {
		plain, err := gzip.NewReader(content)
		if err != nil {
			return err
		}
		content = bufio.NewReader(plain)
	}
	if has(content, 257, "ustar") {
		return x.into(target, func() error { return x.tar(content) })
	}
	out, err := os.Create(target)
	if err != nil {
		return err
	}
	return x.copy(out, content)
}

func has(r *bufio.Reader, offset int, magic string) bool {
	start, err := r.Peek(offset + len(magic))
	return err == nil && bytes.HasSuffix(start, []byte(magic))
}

type extractor struct {
	root           *os.Root
	limit, written int64
	entries        int
}

func (x *extractor) into(dir string, extract func() error) (err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	x.root, err = os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer x.root.Close()
	return extract()
}

func (x *extractor) zip(f io.ReaderAt, size int64) error {
	r, err := zip.NewReader(f, size)
	if err != nil {
		return err
	}
	for _, entry := range r.File {
		err := x.add(entry.Name, func(name string) error {
			content, err := entry.Open()
			if err != nil {
				return err
			}
			defer content.Close()
			if entry.Mode()&fs.ModeSymlink == 0 {
				return x.write(name, entry.Mode(), content)
			}
			to, err := io.ReadAll(io.LimitReader(content, 4<<10))
			return errors.Join(err, x.root.Symlink(string(to), name))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *extractor) tar(content io.Reader) error {
	for r := tar.NewReader(content); ; {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = x.add(entry.Name, func(name string) error {
			switch entry.Typeflag {
			case tar.TypeXGlobalHeader:
				return nil
			case tar.TypeSymlink:
				return x.root.Symlink(entry.Linkname, name)
			case tar.TypeLink:
				return x.root.Link(entry.Linkname, name)
			}
			return x.write(name, entry.FileInfo().Mode(), r)
		})
		if err != nil {
			return err
		}
	}
}

func (x *extractor) add(name string, create func(name string) error) error {
	x.entries++
	if x.entries > maxEntries {
		return fmt.Errorf("the archive has more than %d entries", maxEntries)
	}
	// As tar does, this drops the slash that would make a name absolute.
	clean := path.Clean(strings.TrimLeft(name, "/"))
	err := x.root.MkdirAll(path.Dir(clean), 0o755)
	if err == nil {
		err = create(clean)
	}
	if err != nil {
		return fmt.Errorf("entry %.200q: %w", name, err)
	}
	return nil
}

func (x *extractor) write(name string, mode fs.FileMode, content io.Reader) error {
	if mode.IsDir() {
		return x.root.MkdirAll(name, 0o755)
	}
	if !mode.IsRegular() {
		return errors.New("it is a special file; pack only files, folders and links")
	}
	out, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|mode&0o111)
	if err != nil {
		return err
	}
	return x.copy(out, content)
}

func (x *extractor) copy(out *os.File, content io.Reader) error {
	n, err := io.Copy(out, io.LimitReader(content, x.limit-x.written+1))
	x.written += n
	if x.written > x.limit {
		err = fmt.Errorf("the archive expands past %d bytes, the limit for its size; compress it less", x.limit)
	}
	return errors.Join(err, out.Close())
}
