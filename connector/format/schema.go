package format

import (
	"fmt"
	"os"
	"strings"
)

// The limits of a schema.
const (
	maxSchemaBytes = 16 << 20
	maxImports     = 1000
)

// A schema is the text of a file or of the registry, with those that it imports or refers to.
type schema struct {
	// name is what others import it as.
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
	// Line ends must not make a new version in the registry.
	return &schema{name: name, text: strings.ReplaceAll(strings.TrimPrefix(string(text), bom), "\r\n", "\n")}, nil
}
