package gale

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// filesOf returns the repository's files with this extension.
func filesOf(t *testing.T, extension string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if filepath.Ext(path) == extension {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d %s files: %v", len(paths), extension, err)
	}
	return paths
}

func TestNoSideEffectHidesInAHeader(t *testing.T) {
	files := token.NewFileSet()
	for _, path := range filesOf(t, ".go") {
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				header = node.Init
			case *ast.SwitchStmt:
				header = node.Init
			}
			if header != nil && !declaresOrSetsErr(header) {
				t.Errorf("%s: put this statement on a line of its own", files.Position(header.Pos()))
			}
		}
	}
}

func declaresOrSetsErr(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && (assignment.Tok == token.DEFINE || !slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name, ok := target.(*ast.Ident)
		return !ok || name.Name != "err" && name.Name != "_"
	}))
}

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	link      = regexp.MustCompile(`\]\(([^):\s]*)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// sourcePath matches a path of the repository that is written as code.
	sourcePath  = regexp.MustCompile("`((?:cmd|connector|integration|internal|multilang|nimbus|supervisor|topology|worker)/(?:internal/[a-z/_]+|[a-z/_]+\\.go)|internal/[a-z/]+)`")
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestTheDocsLinkToWhatExists(t *testing.T) {
	prose := func(path string) string {
		text, _ := os.ReadFile(path)
		return codeBlock.ReplaceAllString(string(text), "")
	}
	for _, page := range filesOf(t, ".md") {
		text := prose(page)
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor, _ := strings.Cut(match[1], "#")
			path := page
			if target != "" {
				path = filepath.Join(filepath.Dir(page), target)
			}
			hasAnchor := anchor == "" || slices.ContainsFunc(heading.FindAllStringSubmatch(prose(path), -1), func(title []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			})
			if _, err := os.Stat(path); err != nil || !hasAnchor {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			}
		}
		for _, match := range sourcePath.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(match[1]); err != nil {
				t.Errorf("%s names %s, which does not exist", page, match[1])
			}
		}
	}
}
