package pack

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	requirementsName = "requirements.txt"
	// includedRequirementsDir is where a jar has a streamparse project's requirements, if they include other files.
	includedRequirementsDir = "gale-requirements"

	maxRequirementsBytes = 16 << 20
	maxRequirementsFiles = 100
)

var (
	includeOption = regexp.MustCompile(`^(?:-r|-c|--requirement|--constraint)[ =]*["']?([^"']+)`)
	// relativePath finds a package or a directory of wheels that a line names by a relative path.
	relativePath = regexp.MustCompile(`^(?:(?:-e|--editable|-f|--find-links)[ =]*([^\s:/=][^\s:\[]*)|(\.[^\s:\[]*|\w[^\s:@\[]*(?:/[^\s:\[]*|\.(?:whl|zip|gz))))(?:$|[\s\[;])`)
)

// requirements are what pip reads from the disk for one requirements file.
type requirements struct {
	// files are that file, and those that it includes.
	files []string
	// paths are relative to the directory in which pip runs.
	paths []string
}

// readRequirements does not fail for a local run, which may well install nothing.
func (s Source) readRequirements(project, file string) (requirements, error) {
	r, err := followIncludes(project, file)
	if !s.Local {
		return r, err
	} else if err != nil {
		r.files = r.files[:1]
	}
	return requirements{files: r.files}, nil
}

// followIncludes reads a file and its includes, which must all lie in the project.
func followIncludes(project, file string) (r requirements, _ error) {
	r.files = []string{file}
	for i := 0; i < len(r.files); i++ {
		text, err := readRequirementsText(r.files[i])
		if err != nil {
			return r, err
		}
		includes, paths := parseRequirements(text)
		r.paths = append(r.paths, paths...)
		for _, name := range includes {
			included := filepath.Join(filepath.Dir(r.files[i]), name)
			if relative, _ := filepath.Rel(project, included); !filepath.IsLocal(relative) {
				return r, fmt.Errorf("%s includes %s, which cannot be packed; move it into %s", r.files[i], name, project)
			}
			if !slices.Contains(r.files, included) {
				r.files = append(r.files, included)
			}
		}
		if len(r.files) > maxRequirementsFiles {
			return r, fmt.Errorf("%s includes more than %d files; merge them", file, maxRequirementsFiles)
		}
	}
	return r, nil
}

func readRequirementsText(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", fmt.Errorf("read the requirements: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxRequirementsBytes+1))
	if len(text) > maxRequirementsBytes {
		return "", fmt.Errorf("%s has more than %d bytes, the limit for requirements", file, maxRequirementsBytes)
	}
	return string(text), err
}

// parseRequirements leaves out URLs and absolute paths, which each host must be able to read itself.
func parseRequirements(text string) (includes, paths []string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, " #")
		line = strings.TrimSpace(line)
		if m := includeOption.FindStringSubmatch(line); m != nil {
			if !strings.Contains(m[1], ":") && !filepath.IsAbs(m[1]) {
				includes = append(includes, m[1])
			}
		} else if m := relativePath.FindStringSubmatch(line); m != nil {
			paths = append(paths, m[1]+m[2])
		}
	}
	return includes, paths
}

// warnOfUnpacked names each path that pip will not find on a supervisor.
func (r requirements) warnOfUnpacked(isPacked func(path string) bool, cure string, warn func(string)) {
	for _, path := range r.paths {
		path = filepath.Clean(path)
		if !filepath.IsLocal(path) || path == "." || !isPacked(path) {
			warn(fmt.Sprintf("%s needs the path %s, which is not packed; %s", r.files[0], path, cure))
		}
	}
}

// resources maps the files' names in a jar to their paths. If there are includes, all keep their places below one
// directory, and a file in scratch points pip at the first.
func (r requirements) resources(project, scratch string) (map[string]string, error) {
	if len(r.files) == 1 {
		return map[string]string{requirementsName: r.files[0]}, nil
	}
	nameOf := func(file string) string {
		relative, _ := filepath.Rel(project, file) // Both are absolute.
		return filepath.ToSlash(filepath.Join(includedRequirementsDir, relative))
	}
	if !strings.HasPrefix(nameOf(r.files[0]), includedRequirementsDir+"/") {
		return nil, fmt.Errorf("%s includes other files, and so must lie in %s", r.files[0], project)
	}
	resources := map[string]string{requirementsName: filepath.Join(scratch, requirementsName)}
	for _, file := range r.files {
		resources[nameOf(file)] = file
	}
	return resources, os.WriteFile(resources[requirementsName], fmt.Appendf(nil, "-r \"%s\"\n", nameOf(r.files[0])), 0o600)
}
