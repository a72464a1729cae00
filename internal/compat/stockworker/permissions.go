package stockworker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
)

// logsMode keeps the group's permissions, since a log viewer or a log shipper reads the logs through its group.
const logsMode = 0o770

// codeMode returns the widest permissions that a directory with a topology's files may have.
func (l *Storm) codeMode() fs.FileMode {
	if conf.RunWorkerAsUser.Get(l.cfg) {
		return 0o770 // The group's bits also bound the ACL that admits the topology's owner.
	}
	return 0o700
}

// makePrivate makes a directory that keeps other users from a topology's files.
func (l *Storm) makePrivate(dir string) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return fileperm.Restrict(dir, l.codeMode())
}

// RestrictAccess implements [jvm.Launcher]. It covers the logs too, since a worker prints its configuration there.
func (l *Storm) RestrictAccess() error {
	return errors.Join(
		restrictParents(l.distRoot(), "*/*", l.codeMode()),
		restrictParents(l.cacheRoot(), "*/filecache", l.codeMode()),
		restrictParents(artifacts.Root(l.cfg), "*/*/"+artifacts.Stderr+"*", logsMode))
}

// RestrictAccess implements [jvm.Launcher].
func (j JStorm) RestrictAccess() error {
	return errors.Join(j.storm.RestrictAccess(), restrictParents(conf.StormLogDir.Get(j.storm.cfg), "*/*-worker-*.log*", logsMode))
}

// restrictParents restricts the parent directory of each file below root that matches the pattern.
func restrictParents(root, pattern string, allowed fs.FileMode) error {
	files, err := fs.Glob(os.DirFS(root), pattern)
	seen := map[string]bool{}
	for _, file := range files {
		if dir := filepath.Join(root, filepath.Dir(file)); !seen[dir] {
			seen[dir] = true
			err = errors.Join(err, fileperm.Restrict(dir, allowed))
		}
	}
	return err
}
