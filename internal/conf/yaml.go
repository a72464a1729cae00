package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const (
	maxFileSize = 3 << 20 // SnakeYAML has the same limit.
	maxValues   = 1 << 20 // This counts the values after aliases are expanded.
)

// document is a YAML file, read as Storm's SnakeYAML reads it. yaml.v3 is used only to parse, because it resolves
// values by YAML 1.2 and refuses repeated keys.
type document struct {
	file   string
	values Config
	// lines holds the line of each top-level key.
	lines map[string]int
	// replaced has a report for each key that the file sets again further down.
	replaced []KeyReport
	budget   int
}

func readDocument(file string) (*document, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return decodeDocument(file, f)
}

// ParseYAML reads a YAML map with the values that SnakeYAML would give it. Errors name the file.
func ParseYAML(file string, text io.Reader) (Config, error) {
	d, err := decodeDocument(file, text)
	if err != nil {
		return nil, err
	}
	return d.values, nil
}

func decodeDocument(file string, f io.Reader) (*document, error) {
	// Bytes that are not UTF-8 become U+FFFD, as in Java. That makes comments in GBK harmless.
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder())
	source, err := io.ReadAll(io.LimitReader(transform.NewReader(f, decoder), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(source) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d bytes; is it a configuration?", file, maxFileSize)
	}
	d := &document{file: file, values: Config{}, lines: map[string]int{}, budget: maxValues}
	return d, d.parse(source)
}

func (d *document) parse(source []byte) error {
	root, err := parseOne(source)
	if err != nil {
		return d.syntaxError(source, err)
	}
	if root == nil || root.ShortTag() == "!!null" {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return d.errorAt(root.Line, keyOnLine(source, root.Line), errors.New("want lines of the form `key: value`, with a space after the colon"))
	}
	d.values, err = d.mapping(root, "", 0)
	return err
}

// parseOne parses the only document, and checks that nothing follows. On its own, yaml.v3 stops without an error at a
// second document, and at a key that is indented less than the first.
func parseOne(source []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, errors.New("a second document starts here; remove the `---`")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return first.Content[0], nil
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError adds the line and a hint to a parser's error. It bisects for the shortest prefix that fails in the same
// way, because yaml.v3 often names the start of the enclosing block instead.
func (d *document) syntaxError(source []byte, cause error) error {
	lines := bytes.SplitAfter(source, []byte("\n"))
	good, bad := 0, len(lines)
	for bad-good > 1 {
		middle := (good + bad) / 2
		if _, err := parseOne(bytes.Join(lines[:middle], nil)); err != nil && err.Error() == cause.Error() {
			bad = middle
		} else {
			good = middle
		}
	}
	problem := errorPrefix.ReplaceAllString(cause.Error(), "")
	switch {
	case bytes.ContainsAny(bytes.Join(lines[max(bad-2, 0):bad], nil), "\u00a0\u3000"):
		problem += "; replace the no-break or wide spaces on this line or the one before with plain ones"
	case strings.Contains(problem, "<document start>"), strings.Contains(problem, "expected key"):
		problem += "; indent all keys alike, and quote whole values"
	case strings.Contains(problem, "mapping values"), strings.Contains(problem, "expected ':'"):
		problem += "; check the indentation, and that this key and the one before end in a colon and a space"
	case strings.Contains(problem, "cannot start any token"):
		problem += "; indent with spaces, and quote values that start with %, @ or `"
	}
	return d.errorAt(bad, keyOnLine(source, bad), errors.New(problem))
}

var leadingKey = regexp.MustCompile(`^\s*["']?(\w[\w.-]*)`)

// keyOnLine returns the key on this line or the nearest one above. It never returns a value, which may be a secret.
func keyOnLine(source []byte, line int) string {
	lines := bytes.Split(source, []byte("\n"))
	for i := min(line, len(lines)) - 1; i >= 0; i-- {
		if m := leadingKey.FindSubmatch(lines[i]); m != nil {
			return string(m[1])
		}
	}
	return ""
}

func (d *document) errorAt(line int, key string, err error) error {
	if key != "" {
		err = fmt.Errorf("%s: %w", key, err)
	}
	return fmt.Errorf("%s:%d: %w", d.file, line, err)
}

// value converts a node that lies below the top-level key.
func (d *document) value(n *yaml.Node, key string, depth int) (_ any, err error) {
	d.budget--
	if d.budget < 0 {
		return nil, d.errorAt(n.Line, key, fmt.Errorf("aliases expand to more than %d values", maxValues))
	}
	if depth > maxDepth {
		return nil, d.errorAt(n.Line, key, errTooDeep)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return d.value(n.Alias, key, depth+1)
	case yaml.MappingNode:
		return d.mapping(n, key, depth)
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i], err = d.value(item, key, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	v, err := scalar(n)
	if err != nil {
		return nil, d.errorAt(n.Line, key, err)
	}
	return v, nil
}

func (d *document) mapping(n *yaml.Node, key string, depth int) (map[string]any, error) {
	m := map[string]any{}
	for i := 0; i < len(n.Content); i += 2 {
		name := n.Content[i]
		if name.Kind != yaml.ScalarNode {
			return nil, d.errorAt(name.Line, key, errors.New("a key must be plain text; is a {{placeholder}} left unfilled?"))
		}
		if depth == 0 {
			key = name.Value
			if earlier := d.lines[key]; earlier > 0 {
				d.replaced = append(d.replaced, KeyReport{Key: key, Where: fmt.Sprint(d.file, ":", earlier), Status: NoEffect, Note: fmt.Sprint("line ", name.Line, " sets it again")})
			}
			d.lines[key] = name.Line
		}
		v, err := d.value(n.Content[i+1], key, depth+1)
		if err != nil {
			return nil, err
		}
		if name.ShortTag() != "!!merge" {
			m[name.Value] = v
		} else if !mergeInto(m, v) {
			return nil, d.errorAt(name.Line, key, errors.New("<< takes a map or a list of maps"))
		}
	}
	return m, nil
}

// mergeInto adds the entries that m lacks.
func mergeInto(m map[string]any, v any) bool {
	sources, err := listOf(mapOf(func(v any) (any, error) { return v, nil }))(v)
	for _, source := range sources {
		for name, v := range source {
			if _, ok := m[name]; !ok {
				m[name] = v
			}
		}
	}
	return err == nil
}
