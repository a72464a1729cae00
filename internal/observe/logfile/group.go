package logfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The group may read logs whatever the umask says, since a log viewer or a log shipper reads through it. Others may not.
const (
	fileMode  = 0o640
	dirMode   = 0o750
	groupBits = 0o070
)

// MkdirAll makes the folders that are missing, so that their group can read them.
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

// LetGroupRead lets the group read a plain file or a folder.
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
