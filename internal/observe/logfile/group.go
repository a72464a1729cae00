package logfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A log's group may read it whatever the umask is, since a log viewer or a log shipper relies on that. Other users may
// not.
const (
	fileMode  = 0o640
	dirMode   = 0o750
	groupBits = 0o070
)

// MkdirAll makes the directories that are missing, and lets their group read them.
func MkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	return LetGroupRead(dir)
}

// LetGroupRead lets the group read a plain file or a directory.
func LetGroupRead(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	wanted := fs.FileMode(fileMode & groupBits)
	if info.IsDir() {
		wanted = dirMode & groupBits
	} else if !info.Mode().IsRegular() {
		return nil
	}
	if info.Mode()&wanted == wanted {
		return nil
	}
	return os.Chmod(path, info.Mode()|wanted)
}
