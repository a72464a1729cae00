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

// sectionPrefix starts the comment of each block of keys. The rest of that sentence is the title of its section.
const sectionPrefix = "Keys: "

// reference returns the page. It has a section for each block of declarations, and a row for each key, which is made
// from the key's comment.
func reference(t *testing.T) string {
	var page strings.Builder
	page.WriteString("# Configuration keys\n\n" +
		"This page lists every key that gale reads. [Configuration](configuration.md) says where keys are set.\n" +
		"A key with an empty default is unset, and an unset boolean is false unless its row says otherwise.\n" +
		"A duration is in the unit that its key names, such as `secs` or `ms`.\n\n" +
		"`go generate ./internal/conf` writes this page from the declarations in [internal/conf](../internal/conf).\n")
	documented := 0
	files, _ := filepath.Glob("keys_*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			block, ok := decl.(*ast.GenDecl)
			if !ok || !strings.HasPrefix(block.Doc.Text(), sectionPrefix) {
				continue
			}
			title, rest, _ := strings.Cut(strings.TrimPrefix(oneLine(block.Doc), sectionPrefix)+" ", ". ")
			rest = quoteKeys(rest)
			fmt.Fprintf(&page, "\n## %s\n\n%s| Key | Default | Meaning |\n|---|---|---|\n", title, strings.TrimLeft(strings.TrimSpace(rest)+"\n\n", "\n"))
			for _, spec := range block.Specs {
				spec := spec.(*ast.ValueSpec)
				key := firstText(spec)
				documented++
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", key, defaultText(key), meaning(t, spec))
			}
		}
	}
	if documented != len(declared) {
		t.Errorf("%d of %d keys lie in a keys_*.go file, in a block whose comment starts with %q", documented, len(declared), sectionPrefix)
	}
	page.WriteString("\n## TLS key stores and trust stores\n\n" +
		"A store is a JKS, PKCS12 or PEM file. To name one, join a prefix and a suffix with a dot, as in `ui.https.keystore.path`.\n" +
		"Every prefix takes the suffixes `" + strings.ReplaceAll(storeSuffixes, " ", "`, `") + "`.\n\n| Prefix | Also takes |\n|---|---|\n")
	for _, family := range storeFamilies {
		fmt.Fprintf(&page, "| `%s` | %s |\n", family.prefix, strings.ReplaceAll(family.more, " ", ", "))
	}
	page.WriteString("\n## Security keys that can stop a daemon\n\n" +
		"If one of these keys names a class or a scheme that gale lacks, a daemon refuses to start, so that it never runs with\n" +
		"less security than you asked for. [Security](security.md) lists the classes that gale has.\n\n| Key | Asks for |\n|---|---|\n")
	for _, p := range securityKeys {
		fmt.Fprintf(&page, "| `%s` | %s |\n", p.key, p.what)
	}
	page.WriteString("\n## Keys that only stock workers read\n\n" +
		"Storm's or JStorm's own JVM workers read these keys. Native workers ignore them, unless a table above lists them.\n" +
		"A `*` matches any text.\n\n| Keys | Read by |\n|---|---|\n")
	for _, family := range stockReaders {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.Join(strings.Fields(family.patterns), "`, `"), family.by)
	}
	page.WriteString("\n## Keys without effect\n\n" +
		"gale accepts these keys of Storm and JStorm but does not act on them, unless a table above lists them.\n" +
		"A topology's own code can still read them. `gale conf check` lists the ones that your configuration sets.\n\n| Keys | Why |\n|---|---|\n")
	for _, family := range ignoredKeys {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.Join(strings.Fields(family.patterns), "`, `"), family.why)
	}
	return page.String()
}

// keyOrCode matches a dotted name, or else text that is already in backquotes or quotes.
var keyOrCode = regexp.MustCompile("`[^`]*`|\"[^\"]*\"|" + `\w+(\.[\w-]+)+`)

// quoteKeys formats the names of declared keys as code.
func quoteKeys(text string) string {
	return keyOrCode.ReplaceAllStringFunc(text, func(word string) string {
		if _, isKey := declared[word]; isKey {
			return "`" + word + "`"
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

// goOnly matches the parts of a comment that make sense only in Go: the verb after the name, and links to functions.
var goOnly = regexp.MustCompile(`^ (is )?| See \[\w+\]\.`)

func meaning(t *testing.T, spec *ast.ValueSpec) string {
	text, ok := strings.CutPrefix(oneLine(spec.Doc), spec.Names[0].Name)
	if !ok {
		t.Fatalf("the comment of %s does not start with its name", spec.Names[0])
	}
	text = quoteKeys(goOnly.ReplaceAllString(text, ""))
	return strings.ToUpper(text[:1]) + strings.ReplaceAll(text[1:], "|", `\|`)
}
