// Package python has the Python modules that every shell child finds on its path. They let components of pystorm and
// streamparse speak the batched protocol. Start reading at path/pystorm.py.
package python

import (
	"embed"
	"io/fs"
	"os"
)

//go:embed path/*.py path/gale_multilang/*.py
var modules embed.FS

// WritePath writes the modules into dir, for PYTHONPATH.
func WritePath(dir string) error {
	path, err := fs.Sub(modules, "path")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, path)
}
