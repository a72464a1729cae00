package maven

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// OpenLocal returns the local repository in dir, which keeps what it gets from its fallbacks. If dir is empty, it returns
// Maven's own, which is only read.
func OpenLocal(dir string) (*Repository, error) {
	r := &Repository{isLocal: true, keeps: dir != "", poms: map[Artifact]*pom{}}
	if dir == "" {
		home, _ := os.UserHomeDir() // Without a home, nothing is found there.
		dir = filepath.Join("/", home, ".m2", "repository")
	} else if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("the local repository: %w", err)
	}
	dir, err := filepath.Abs(dir)
	r.URL = &url.URL{Scheme: "file", Path: dir}
	return r, err
}

// keep stores a file that a fallback has served. A snapshot is left out, since the copy would hide its later builds.
func (r *Repository) keep(a Artifact, file string, content io.Reader) error {
	if !r.keeps || strings.HasSuffix(a.Version, snapshotSuffix) {
		return nil
	}
	path := filepath.Join(r.URL.Path, a.path(file))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	if _, err := io.Copy(pending, content); err != nil {
		return errors.Join(err, pending.Cleanup())
	}
	return pending.CloseAtomicallyReplace()
}
