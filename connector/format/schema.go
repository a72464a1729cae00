package format

import (
	"fmt"
	"os"
	"strings"
)

// These are the limits of a schema.
const (
	maxSchemaBytes = 16 << 20
	maxImports     = 1000
)

// A schema is a text from a file or from the registry, with the schemas that it imports or refers to.
type schema struct {
	// name is the name by which other schemas import this one.
	name    string
	text    string
	imports []*schema
}

// inOrder lists each schema once, after those that it imports. So s is the last.
func (s *schema) inOrder() (all []*schema) {
	seen := map[*schema]bool{}
	var visit func(*schema)
	visit = func(s *schema) {
		if seen[s] {
			return
		}
		seen[s] = true
		for _, imported := range s.imports {
			visit(imported)
		}
		all = append(all, s)
	}
	visit(s)
	return all
}

func readSchema(name, path string) (*schema, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxSchemaBytes {
		return nil, fmt.Errorf("%s is larger than the %d MiB that a schema may have", path, maxSchemaBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; put the file among the topology's resources, or give its absolute path on the workers' hosts", err)
	}
	// Line endings are normalized, so that they do not cause a new version in the registry.
	return &schema{name: name, text: strings.ReplaceAll(strings.TrimPrefix(string(text), bom), "\r\n", "\n")}, nil
}
