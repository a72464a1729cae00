package conf

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

//go:generate go test -run TestReference -update

var update = flag.Bool("update", false, "rewrite the reference of the keys")

const referenceFile = "../../docs/keys.md"

func TestReferenceFollowsTheDeclarations(t *testing.T) {
	want := reference(t)
	if *update {
		write(t, referenceFile, want)
	}
	if got, _ := os.ReadFile(referenceFile); string(got) != want {
		t.Errorf("%s is out of date; run go generate ./internal/conf:\n%s", referenceFile, cmp.Diff(string(got), want))
	}
}

// reference has a section for each block of declarations, and a row for each key, made of its comment.
func reference(t *testing.T) string {
	var page strings.Builder
	page.WriteString("# Keys\n\n`go generate ./internal/conf` writes this page from the declarations in [internal/conf](../internal/conf).\n" +
		"[Configuration](configuration.md) says where keys are set.\n")
	keyOf := map[string]string{}
	files, _ := filepath.Glob("keys_*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			block, ok := decl.(*ast.GenDecl)
			if !ok || !strings.HasPrefix(block.Doc.Text(), "Keys ") {
				continue
			}
			title, rest, _ := strings.Cut(oneLine(block.Doc)+" ", ". ")
			fmt.Fprintf(&page, "\n## %s\n\n%s| Key | Default | Meaning |\n|---|---|---|\n", title, strings.TrimLeft(strings.TrimSpace(rest)+"\n\n", "\n"))
			for _, spec := range block.Specs {
				spec := spec.(*ast.ValueSpec)
				key := firstText(spec)
				keyOf[spec.Names[0].Name] = key
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", key, defaultText(key), meaning(t, spec))
			}
		}
	}
	if len(keyOf) != len(declared) {
		t.Errorf("%d of %d keys lie in a keys_*.go file, in a block whose comment starts with Keys", len(keyOf), len(declared))
	}
	page.WriteString("\n## Keys of key stores\n\nEach prefix takes `" + strings.ReplaceAll(storeSuffixes, " ", "`, `") + "`.\n\n| Prefix | Also takes |\n|---|---|\n")
	for _, family := range storeFamilies {
		fmt.Fprintf(&page, "| `%s` | %s |\n", family.prefix, strings.ReplaceAll(family.more, " ", ", "))
	}
	page.WriteString("\n## Keys that ask for protection\n\nA daemon does not start while one of these asks for what gale lacks.\n\n| Key | Asks for |\n|---|---|\n")
	for _, p := range securityKeys {
		fmt.Fprintf(&page, "| `%s` | %s |\n", p.key, p.what)
	}
	page.WriteString("\n## Keys of stock workers\n\nNative workers ignore these, but for those of the tables above.\n\n| Keys | Read by |\n|---|---|\n")
	for _, family := range stockReaders {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.Join(strings.Fields(family.patterns), "`, `"), family.by)
	}
	page.WriteString("\n## Keys without effect\n\nThose of the tables above are excepted. All still reach the topologies.\n\n| Keys | Why |\n|---|---|\n")
	for _, family := range ignoredKeys {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.Join(strings.Fields(family.patterns), "`, `"), family.why)
	}
	return regexp.MustCompile(`\b[A-Z]\w+\b`).ReplaceAllStringFunc(page.String(), func(word string) string {
		if key, ok := keyOf[word]; ok && word[1:] != strings.ToLower(word[1:]) {
			return "`" + key + "`"
		}
		return word
	})
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

func firstText(node ast.Node) string {
	for n := range ast.Preorder(node) {
		if literal, ok := n.(*ast.BasicLit); ok {
			text, _ := strconv.Unquote(literal.Value)
			return text
		}
	}
	return ""
}

func defaultText(key string) string {
	if declared[key].defaultValue == nil {
		return ""
	}
	text, _ := json.Marshal(declared[key].defaultValue)
	return "`" + strings.Trim(string(text), `"`) + "`"
}

var goOnly = regexp.MustCompile(`^,? ?(is |are )?| See \[\w+\]\.`)

func meaning(t *testing.T, spec *ast.ValueSpec) string {
	text, ok := strings.CutPrefix(oneLine(spec.Doc), spec.Names[0].Name)
	if !ok {
		t.Fatalf("the comment of %s does not start with its name", spec.Names[0])
	}
	text = goOnly.ReplaceAllString(text, "")
	return strings.ToUpper(text[:1]) + strings.ReplaceAll(strings.TrimSuffix(text[1:], "."), "|", `\|`)
}
