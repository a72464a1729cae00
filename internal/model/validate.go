package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxNameSize leaves room for the longest file name that is made of a topology's name.
	maxNameSize = 180
	maxIDSize   = 1024
	// maxErrors keeps the refusal of a generated topology readable.
	maxErrors = 20
)

// IsSystem says whether a component or stream id is reserved for the system.
func IsSystem(id string) bool { return strings.HasPrefix(id, "__") }

// ValidateName checks that a topology may have this name.
func ValidateName(name string) error {
	if name == "" || len(name) > maxNameSize {
		return fmt.Errorf("a topology's name takes 1 to %d bytes, not %d", maxNameSize, len(name))
	}
	for _, r := range name {
		// ZooKeeper refuses control characters, and everything from U+FFF0 up.
		if strings.ContainsRune(`/.:\`, r) || !unicode.IsPrint(r) || r >= 0xFFF0 {
			return fmt.Errorf("topology name %q may not contain %q", name, r)
		}
	}
	return nil
}

// Validate checks the ids of t, and that every input has its source. It returns all errors, up to maxErrors.
func Validate(t *Topology) error {
	if len(t.Components) == 0 {
		return errors.New("the topology has no components")
	}
	var errs []error
	components := make(map[string]*Component, len(t.Components))
	for i := range t.Components {
		c := &t.Components[i]
		if err := validateID("component", c.ID); err != nil {
			errs = append(errs, err)
		} else if components[c.ID] != nil {
			errs = append(errs, fmt.Errorf("two components have the id %q", c.ID))
			continue
		}
		components[c.ID] = c
	}
	for i := 0; i < len(t.Components) && len(errs) <= maxErrors; i++ {
		c := &t.Components[i]
		c.validate(components, func(err error) {
			if err != nil && len(errs) <= maxErrors {
				errs = append(errs, fmt.Errorf("%s %.*q: %w", c.Role, maxIDSize, c.ID, err))
			}
		})
	}
	if len(errs) > maxErrors {
		errs = append(errs[:maxErrors], errors.New("there are more errors than these"))
	}
	return errors.Join(errs...)
}

func validateID(kind, id string) error {
	switch {
	case id == "" || len(id) > maxIDSize:
		return fmt.Errorf("a %s id takes 1 to %d bytes, not %d", kind, maxIDSize, len(id))
	case !utf8.ValidString(id):
		return fmt.Errorf("%s id %q is not UTF-8", kind, id)
	case IsSystem(id):
		return fmt.Errorf("%s id %q starts with \"__\", which is reserved for the system", kind, id)
	}
	return nil
}

// validate passes the result of each check to report.
func (c *Component) validate(components map[string]*Component, report func(error)) {
	switch {
	case c.Role != Spout && c.Role != Bolt:
		report(errors.New("it is neither a spout nor a bolt"))
	case c.Role == Spout && len(c.Inputs) > 0:
		report(errors.New("a spout may not have inputs"))
	}
	if c.Parallelism < 0 {
		report(fmt.Errorf("its parallelism is %d; it must be at least 1", c.Parallelism))
	}
	if s, ok := repeated(c.Streams, func(s Stream) string { return s.ID }); ok {
		report(fmt.Errorf("it declares stream %q twice", s.ID))
	}
	for _, s := range c.Streams {
		report(validateID("stream", s.ID))
		if field, ok := repeated(s.Fields, func(name string) string { return name }); ok {
			report(fmt.Errorf("stream %q has two fields named %q", s.ID, field))
		}
	}
	if in, ok := repeated(c.Inputs, func(in Input) [2]string { return [2]string{in.Component, in.Stream} }); ok {
		report(fmt.Errorf("it subscribes twice to stream %q of %q", in.Stream, in.Component))
	}
	for _, in := range c.Inputs {
		report(in.validate(components[in.Component]))
	}
}

func (in Input) validate(source *Component) error {
	if source == nil {
		return fmt.Errorf("it subscribes to %q, but there is no such component", in.Component)
	}
	stream := source.Stream(in.Stream)
	if stream == nil {
		return fmt.Errorf("it subscribes to stream %q, which %q does not declare", in.Stream, in.Component)
	}
	for _, field := range in.Grouping.Fields {
		if !slices.Contains(stream.Fields, field) {
			return fmt.Errorf("it groups by field %q, but stream %q of %q has only %q", field, in.Stream, in.Component, stream.Fields)
		}
	}
	return nil
}

func repeated[T any, K comparable](items []T, key func(T) K) (repeat T, found bool) {
	seen := make(map[K]bool, len(items))
	for _, item := range items {
		if seen[key(item)] {
			return item, true
		}
		seen[key(item)] = true
	}
	return repeat, false
}
