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
	"regexp"
	"strings"

	"github.com/gale/gale/internal/python"
)

// The templates are working projects, so that gale's own linters and tests cover them.
//
//go:embed goproject python/*.py
var projects embed.FS

// newRepositoryFile matches what a hosting service puts into a new repository.
var newRepositoryFile = regexp.MustCompile(`^(\.git|\.gitignore|\.gitattributes|(README|LICENSE)(\.\w+)?)$`)

// ignoreRules keep the state of gale dev, and Python's files, out of the project's repository.
const ignoreRules = "\n.gale/\n.venv/\n__pycache__/\nthird_party/gale-python/build/\n*.egg-info/\n"

// Write creates a word count project in dir, which must be new, empty or a new repository. It returns the commands
// that run it there.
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
		if !newRepositoryFile.MatchString(entry.Name()) {
			return nil, fmt.Errorf("%s already holds %s; name a new or empty directory", dir, entry.Name())
		}
	}
	files, _ := fs.Sub(projects, template) // the name is valid
	absolute, err := filepath.Abs(dir)
	if err == nil {
		err = errors.Join(os.CopyFS(dir, files), addIgnoreRules(dir))
	}
	if err != nil {
		return nil, err
	}
	if template == "python" {
		return []string{
			"gale dev app.py",
			"python3 -m venv .venv && . .venv/bin/activate && pip install pytest ./" + pythonLibraryDir,
			"pytest",
		}, python.WriteProject(filepath.Join(dir, pythonLibraryDir))
	}
	return []string{"go mod tidy", "go test", "gale dev ."}, writeModule(dir, filepath.Base(absolute))
}

func addIgnoreRules(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, ".gitignore"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(ignoreRules)
	return errors.Join(err, file.Close())
}
