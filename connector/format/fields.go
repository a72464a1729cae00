package format

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/jsonpath"
	"github.com/gale/gale/topology"
)

// Field is one entry of [connector.Format.Fields]: "name", "name type", "name $.path" or "name type $.path".
type Field struct {
	// Name is the name of the field in the tuple.
	Name string
	// Type is string, boolean, int, bigint, double, decimal, timestamp or binary. If it is empty, values are not
	// converted.
	Type string
	// Path is a path such as $.address.city. It is "" for the top-level member called Name, and "$" for the whole
	// payload.
	Path string
}

// ParseFields parses and validates f.Fields.
func ParseFields(f connector.Format) ([]Field, error) {
	var fields []Field
	for _, entry := range f.Fields {
		var field Field
		field.Name, field.Path = cutWord(entry)
		if !strings.HasPrefix(field.Path, "$") {
			field.Type, field.Path = cutWord(field.Path)
			field.Type = strings.ToLower(field.Type)
		}
		if field.Name == "" || field.Path != "" && field.Path[0] != '$' || strings.HasPrefix(field.Name, "$.") {
			return nil, fmt.Errorf(`a field is a name, perhaps a type, and perhaps a path, such as "city string $.address.city", not %q`, entry)
		}
		if _, err := field.steps(); err != nil {
			return nil, err
		}
		if _, err := field.converter(nil); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(fields, func(other Field) bool { return other.Name == field.Name }) {
			return nil, fmt.Errorf("the field %q is named twice", field.Name)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

func (f Field) steps() (jsonpath.Path, error) {
	switch f.Path {
	case "":
		return jsonpath.Path{f.Name}, nil
	case "$":
		return nil, nil
	}
	steps, err := jsonpath.Parse(f.Path)
	if err != nil {
		return nil, fmt.Errorf("the path of the field %q %w", f.Name, err)
	}
	return steps, nil
}

// A column is a field with its parsed path and its converter.
type column struct {
	Field
	path    jsonpath.Path
	convert converter
}

func columnsOf(fields []Field, times *times) (columns []column, err error) {
	columns = make([]column, len(fields))
	for i, field := range fields {
		columns[i].Field = field
		columns[i].path, err = field.steps()
		if err != nil {
			return nil, err
		}
		columns[i].convert, err = field.converter(times)
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (c *column) wrapError(err error) error { return fmt.Errorf("the field %q: %w", c.Name, err) }

// checkNonMapPayload fails if a column asks for a member of a payload that has none. Such a record would otherwise pass
// as a tuple of nulls.
func checkNonMapPayload(columns []column, isList bool) error {
	for _, c := range columns {
		if len(c.path) > 0 && (!isList || strings.Trim(c.path[0], "0123456789") != "") {
			return c.wrapError(fmt.Errorf("the payload has no members; to take all of it, write %q", c.Name+" $"))
		}
	}
	return nil
}

// checkMembers fails if a column names a member that the schema file lacks. A mistyped name would otherwise be null in
// every record.
func checkMembers(columns []column, members []string) error {
	for _, c := range columns {
		if len(c.path) > 0 && !slices.Contains(members, c.path[0]) {
			return c.wrapError(fmt.Errorf("the schema has no field %q, only %q", c.path[0], members))
		}
	}
	return nil
}

// needs reports whether any column reads this top-level member. The other members are not converted, so their values
// cannot fail a record.
func needs(columns []column, member string) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return len(c.path) == 0 || c.path[0] == member })
}

// fill extracts and converts the columns from a decoded payload.
func fill(columns []column, whole topology.Value, into []topology.Value) (err error) {
	if whole.Size() > maxBytes {
		return errTooLarge
	}
	if whole.Kind() != topology.KindMap && !whole.IsNull() {
		if err := checkNonMapPayload(columns, whole.Kind() == topology.KindList); err != nil {
			return err
		}
	}
	for i := range columns {
		into[i], err = columns[i].convert(columns[i].path.Find(whole))
		if err != nil {
			return columns[i].wrapError(err)
		}
	}
	return nil
}
