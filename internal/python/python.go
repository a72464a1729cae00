// Package python has the Python modules that every shell child finds on its path. The package gale is the API for
// topologies in Python: start reading at path/gale/__init__.py. The others let components of pystorm and streamparse
// speak gale's protocols: start reading at path/pystorm.py.
package python

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed path/*.py path/gale*/*.py path/gale/*/*.py path/gale*/py.typed
var modules embed.FS

// WritePath writes the modules into dir, for PYTHONPATH.
func WritePath(dir string) error {
	path, err := fs.Sub(modules, "path")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, path)
}

// project makes a directory with the modules one that pip installs. The classifier makes an index refuse it.
const project = `[build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

[project]
name = "gale"
version = "1"
description = "Spouts, bolts and topologies for gale. The gale command has written this copy."
requires-python = ">=3.9"
classifiers = ["Private :: Do Not Upload"]

[tool.setuptools.packages.find]
include = ["gale*"]

[tool.setuptools.package-data]
"*" = ["py.typed"]
`

// WriteProject writes the package gale into dir, for pip to install for editors and tests.
func WriteProject(dir string) error {
	if err := WritePath(dir); err != nil {
		return err
	}
	// The module pystorm would hide the real one.
	return errors.Join(os.Remove(filepath.Join(dir, "pystorm.py")), os.WriteFile(filepath.Join(dir, "pyproject.toml"), []byte(project), 0o666))
}

// WithPath returns an environment that has dir first on its PYTHONPATH.
func WithPath(env []string, dir string) []string {
	for _, variable := range slices.Backward(env) {
		if own, ok := strings.CutPrefix(variable, "PYTHONPATH="); ok {
			// An empty entry would stand for the working directory.
			if own != "" {
				dir += string(os.PathListSeparator) + own
			}
			break
		}
	}
	return append(env, "PYTHONPATH="+dir)
}
