// Package fileperm sets file permissions, so that other accounts on the host cannot read secrets.
package fileperm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// MkdirPrivate makes a directory that only its owner may enter, or restricts an existing one. Its parents stay open,
// since workers that run under other accounts may have to pass through them.
func MkdirPrivate(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return Restrict(dir, 0o700)
}

// Restrict removes from a path every permission bit that is not in allowed.
func Restrict(path string, allowed fs.FileMode) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	excess := info.Mode().Perm() &^ allowed
	if excess == 0 {
		return nil
	}
	if err := os.Chmod(path, info.Mode()&^excess); err != nil {
		return fmt.Errorf("other users can read the secrets in %s; run gale as its owner, or give it to this account with chown -R: %w", path, err)
	}
	return nil
}

// ChownLike gives a file that root has made to the owner of a directory. After a hand-back, Storm's daemon runs as that
// owner and must be able to read the file.
func ChownLike(file *os.File, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}
