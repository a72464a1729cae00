package krb5

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	// maxFileBytes bounds a keytab, a ticket cache and each file of a configuration.
	maxFileBytes = 1 << 20
	// maxFiles limits the files of one configuration, which also ends a cycle of includes.
	maxFiles = 256
	// maxDepth limits the nesting of groups, including their section.
	maxDepth = 16
)

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is above the limit of %d bytes", path, maxFileBytes)
	}
	return data, err
}

// profile holds the values of a krb5.conf and of the files that it includes.
// gokrb5's own parser follows no include, keeps only the last [realms], and fails on values that MIT's takes.
type profile struct {
	relations []relation
	files     int
}

// relation is one value, such as that of "kdc" in the group "EXAMPLE.COM" of the section "realms".
type relation struct{ section, group, name, value string }

// values returns all values of a name, in the order of the files. For an option with a single value, the first counts.
func (p *profile) values(section, group, name string) (values []string) {
	for _, r := range p.relations {
		if r.section == section && r.group == group && strings.EqualFold(r.name, name) {
			values = append(values, r.value)
		}
	}
	return values
}

func (p *profile) read(path string) error {
	p.files++
	if p.files > maxFiles {
		return fmt.Errorf("%s is included after %d other files; see that none includes itself", path, maxFiles)
	}
	data, err := readFile(path)
	if err != nil {
		return err
	}
	return p.parse(path, string(data), p.include)
}

var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

// include reads a file or the files of a directory. It ignores a missing directory, which is common where krb5.conf was
// copied from another host.
func (p *profile) include(path string, isDir bool) error {
	if !isDir {
		return p.read(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || !includedName.MatchString(entry.Name()) {
			continue
		}
		err := p.read(filepath.Join(path, entry.Name()))
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	includeLine = regexp.MustCompile(`^include(dir)?\s+([^=\s].*)$`)
	comment     = regexp.MustCompile(`(^|\s)[#;].*`)
)

// parse adds the relations of one file. Its errors never quote a line, because a wrong setting may have named a keytab
// or a password file.
func (p *profile) parse(path, text string, include func(path string, isDir bool) error) error {
	// open is the section, and then the groups that have not been closed.
	var open []string
	var lastName string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		name, value, isRelation := strings.Cut(line, "=")
		name, value = strings.TrimRight(name, "* \t"), strings.TrimSpace(value)
		switch directive := includeLine.FindStringSubmatch(line); {
		case directive != nil:
			target := directive[2]
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(path), target)
			}
			err := include(target, directive[1] != "")
			if err != nil {
				return err
			}
		case strings.HasPrefix(line, "["):
			section, _, _ := strings.Cut(line[1:], "]")
			open = []string{strings.TrimSpace(section)}
		case line == "" || open == nil: // MIT's parser also ignores everything before the first section.
		case line == "{" && len(open) < maxDepth:
			open = append(open, lastName)
		case value == "{" && len(open) < maxDepth:
			open = append(open, name)
		case line[0] == '}' && len(open) > 1:
			open = open[:len(open)-1]
		case !isRelation || value == "{":
			return fmt.Errorf("line %d of %s is not NAME = VALUE, or its brace has no partner", i+1, path)
		case value == "":
			lastName = name
		case len(open) <= 2:
			p.relations = append(p.relations, relation{open[0], strings.Join(open[1:], ""), name, strings.Trim(value, `"*`)})
		}
	}
	return nil
}
