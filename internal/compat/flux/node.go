package flux

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// node is a YAML value with its position, for error messages. An accessor that finds another type than it expects
// records an error in the reader, and returns a zero value.
type node struct {
	reader     *reader
	file, path string
	value      any
}

func (n node) fail(format string, args ...any) {
	if n.reader.err == nil {
		n.reader.err = fmt.Errorf("%s: %w", strings.TrimSuffix(n.file+": "+n.path, ": "), fmt.Errorf(format, args...))
	}
}

func (n node) entries() map[string]any {
	m, ok := n.value.(map[string]any)
	if !ok && n.value != nil {
		n.fail("want lines of the form `key: value`")
	}
	return m
}

func (n node) get(key string) node {
	return node{n.reader, n.file, strings.TrimPrefix(n.path+": "+key, ": "), n.entries()[key]}
}

func (n node) require(key string) node {
	if n.entries()[key] == nil {
		n.fail("%s is missing", key)
	}
	return n.get(key)
}

func (n node) allowKeys(keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(n.entries())) {
		if !slices.Contains(keys, key) {
			n.fail("there is no key %+q here, only %s", key, strings.Join(keys, ", "))
		}
	}
}

func (n node) list() (items []node) {
	values, ok := n.value.([]any)
	if !ok && n.value != nil {
		n.fail("want a list")
	}
	for i, v := range values {
		items = append(items, node{n.reader, n.file, fmt.Sprintf("%s: item %d", n.path, i+1), v})
	}
	return items
}

func (n node) text() string {
	switch v := n.value.(type) {
	case string:
		if strings.ContainsRune(v, utf8.RuneError) {
			n.fail("the value is not UTF-8; save the file as UTF-8")
		}
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	case nil:
	default:
		n.fail("want text, not %.80v; put it in quotes", fmt.Sprint(v))
	}
	return ""
}

func (n node) texts() []string {
	texts := []string{}
	for _, item := range n.list() {
		texts = append(texts, item.text())
		if item.value == nil {
			item.fail("it is empty; put it in quotes")
		}
	}
	return texts
}

// count returns -1 for a number that is not there, as Flux does.
func (n node) count() int {
	if n.value == nil {
		return -1
	}
	count, err := strconv.ParseInt(fmt.Sprint(n.value), 10, 32)
	if err != nil {
		n.fail("want a whole number, not %.80v", fmt.Sprint(n.value))
	}
	return int(count)
}

func (n node) flag() bool {
	text := strings.ToLower(fmt.Sprint(n.value))
	if n.value != nil && text != "true" && text != "false" {
		n.fail("want true or false, not %.80v", text)
	}
	return text == "true"
}
