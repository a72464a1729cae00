package venv

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	requirementsFile    = "requirements.txt"
	maxRequirementBytes = 16 << 20
)

// requirements describes what a topology's resources ask pip to install.
type requirements struct {
	pipArgs []string
	// content is a digest of everything that pip would read from the resources.
	content string

	dir  string
	tree fs.FS
	seen map[string]bool
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// requirementsOf returns nil for a directory with neither requirements nor wheels.
func requirementsOf(dir string) (*requirements, error) {
	n := &requirements{dir: dir, tree: os.DirFS(dir), seen: map[string]bool{}}
	onTop, _ := fs.Glob(n.tree, "*.whl")
	inWheelsDir, _ := fs.Glob(n.tree, "wheels/*.whl")
	wheels := slices.Concat(onTop, inWheelsDir)
	for _, wheel := range wheels {
		if err := n.addFile(wheel); err != nil {
			return nil, err
		}
		if option := "--find-links=" + path.Dir(wheel); !slices.Contains(n.pipArgs, option) {
			n.pipArgs = append(n.pipArgs, option)
		}
	}
	if _, err := fs.Stat(n.tree, requirementsFile); err == nil {
		n.pipArgs = append(n.pipArgs, "--requirement", requirementsFile)
		return n, n.addRequirements(requirementsFile)
	}
	if len(wheels) == 0 {
		return nil, nil
	}
	n.pipArgs = slices.Concat(n.pipArgs, []string{"--"}, wheels)
	return n, nil
}

func (n *requirements) addFile(name string) error {
	f, err := n.tree.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	n.content = digest(fmt.Sprintf("%s %q %x", n.content, name, sum.Sum(nil)))
	return err
}

// addRequirements adds a requirements file, and those that it includes, to the digest. If a line names any other
// local path, the environment is not shared with other topologies: the path may be code, and an editable install
// even keeps using it.
func (n *requirements) addRequirements(name string) error {
	if n.seen[name] {
		return nil
	}
	n.seen[name] = true
	f, err := n.tree.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxRequirementBytes))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), " #")
		if option := includeOption.FindStringSubmatch(line); option != nil {
			included := path.Join(path.Dir(name), strings.Trim(option[1], `"'`))
			if _, err := fs.Stat(n.tree, included); err == nil {
				if err := n.addRequirements(included); err != nil {
					return err
				}
			}
		} else if localPath.MatchString(line) {
			n.content = digest(n.content + n.dir)
		}
	}
	return n.addFile(name)
}

var (
	includeOption = regexp.MustCompile(`^(?:-r|-c|--requirement|--constraint)[ =]*(.+)`)
	// A path starts with a dot, has a slash but no host, or names an archive.
	localPath = regexp.MustCompile(`^(-e|--editable|-f|--find-links|\.|[^#:]*/|[^#]*file:|[^#:]*\.(whl|zip|gz|tgz|bz2)\b)`)
)
