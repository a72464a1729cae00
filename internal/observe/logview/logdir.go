package logview

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"syscall"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/server/web"
)

// A logDir serves the files below dir that allows accepts. No path or link can lead out of it.
type logDir struct {
	dir    string
	allows func(name string) bool
	permit Permit
	// request is the context of the request being served, which carries the caller.
	request context.Context
}

func (d logDir) open(name string) (*os.File, fs.FileInfo, error) {
	if !fs.ValidPath(name) || !d.allows(name) {
		return nil, nil, web.Errorf(http.StatusBadRequest, "%.300q names no log; a worker's is TOPOLOGY-ID/PORT/FILE, and a daemon's NAME.log", name)
	}
	if err := d.authorize(path.Dir(name)); err != nil {
		return nil, nil, err
	}
	root, err := os.OpenRoot(d.dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a pipe would wait for its writer.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && d.permit != nil {
		// A worker could have made a link to another user's log.
		if own, _ := root.Lstat(name); !os.SameFile(info, own) {
			err = errors.New("it is a link, or was replaced just now")
		}
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(web.Errorf(http.StatusBadRequest, "%.300q is no plain file", name), err, f.Close())
	}
	return f, info, nil
}

func (d logDir) list(dir string) ([]File, error) {
	if !fs.ValidPath(dir) {
		return nil, web.Errorf(http.StatusBadRequest, "%.300q names no worker's folder, which is TOPOLOGY-ID/PORT", dir)
	}
	if err := d.authorize(dir); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(d.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return list(root, dir)
}

// openLog opens a log with its index, if it has one.
func (d logDir) openLog(name string) (openLog, error) {
	f, info, err := d.open(name)
	if err != nil {
		return openLog{}, err
	}
	log := openLog{f, info, logfile.ReadIndex(nil, info)}
	if index, _, err := d.open(path.Join(path.Dir(name), artifacts.IndexOf(path.Base(name)))); err == nil {
		defer index.Close()
		log.index = logfile.ReadIndex(index, info)
	}
	return log, nil
}
