package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// directory is a FileStore on a local or a shared file system. That must have hard links, by which Create is
// atomic and exclusive.
type directory string

func (f directory) path(name string) string {
	return filepath.Join(string(f), filepath.FromSlash(name))
}

func (f directory) Put(_ context.Context, name string, data []byte) error {
	return publish(f.path(name), data, os.Rename)
}

func (f directory) Create(_ context.Context, name string, data []byte) error {
	return publish(f.path(name), data, os.Link)
}

// link makes a local file that never changes one of the store's. That fails across file systems.
func (f directory) link(name, local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	dir := filepath.Dir(f.path(name))
	if err := makeDir(dir); err != nil {
		return err
	} else if err := os.Link(local, f.path(name)); err != nil {
		return err
	}
	return errors.Join(file.Chmod(fileMode), file.Sync(), syncDir(dir))
}

const fileMode = 0o640

// publish writes and syncs a temporary file, and then gives it its name.
func publish(path string, data []byte, name func(from, to string) error) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	hidden, err := os.CreateTemp(dir, ".writing")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(hidden.Name()) }()
	_, err = hidden.Write(data)
	if err := errors.Join(err, hidden.Chmod(fileMode), hidden.Sync(), hidden.Close()); err != nil {
		return err
	}
	if err := name(hidden.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

// makeDir is os.MkdirAll, but syncs each parent so that the new directories survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

func (f directory) Get(_ context.Context, name string, limit int) ([]byte, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readUpTo(file, limit)
}

func (f directory) List(_ context.Context, dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (f directory) Remove(_ context.Context, name string) error {
	if name == "" {
		_ = os.Remove(string(f)) // The directory stays if it holds anything else.
		return nil
	}
	return os.RemoveAll(f.path(name))
}
