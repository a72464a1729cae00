// Package starter writes a new topology's project, for gale new. [Write] copies one of the templates, goproject or
// python.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The templates are working projects, so that gale's own linters and tests cover them.
//
//go:embed goproject python
var projects embed.FS

// Write creates a word count project in dir, which must be new or empty. It returns the commands that run it there.
func Write(language, dir string) (commands []string, _ error) {
	template := map[string]string{"go": "goproject", "python": "python"}[strings.ToLower(language)]
	if template == "" {
		return nil, fmt.Errorf("there is no project for %.100q; choose go or python", language)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return nil, fmt.Errorf("%s already holds %s; name a new or empty folder", dir, entry.Name())
		}
	}
	files, _ := fs.Sub(projects, template) // the name is valid
	absolute, err := filepath.Abs(dir)
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		return nil, err
	}
	if template == "python" {
		return []string{
			"python3 -m venv .venv && . .venv/bin/activate && pip install -r resources/requirements.txt",
			"python3 -m unittest discover -s resources",
			"gale dev topology.yaml",
		}, nil
	}
	return []string{"go mod tidy", "go test", "gale dev ."}, writeModule(dir, filepath.Base(absolute))
}
