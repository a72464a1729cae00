package conf

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Key is a setting whose values have type T.
type Key[T any] struct {
	Name string

	defaultValue T
	convert      func(any) (T, error)
}

// Get returns the key's value, or its default if it is unset or null.
// A value that [Check] refuses counts as unset.
func (k Key[T]) Get(c Config) T {
	v, _ := k.Lookup(c)
	return v
}

// Lookup is like Get, and also reports whether the value comes from c.
func (k Key[T]) Lookup(c Config) (T, bool) {
	if raw, err := normalize(c[k.Name], 0); err == nil && raw != nil {
		if v, err := k.convert(raw); err == nil {
			return v, true
		}
	}
	return k.defaultValue, false
}

// Check returns a copy of c in which every declared key has a value of its
// type: "2" becomes 2, and a scalar becomes a list of one. The error names each
// key whose value cannot be converted. The keys that Storm validates are
// converted if they can be. Other keys and nulls are kept.
func Check(c Config) (Config, error) {
	checked := make(Config, len(c))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(c)) {
		v, err := checkValue(name, c[name])
		checked[name] = v
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return checked, nil
}

func checkValue(name string, v any) (any, error) {
	v, err := normalize(v, 0)
	if d, ok := declared[name]; ok && err == nil && v != nil {
		v, err = d.check(v)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	v, _ = stockValue(name, v)
	return v, nil
}

// Defaults returns the declared keys that have a default.
func Defaults() Config {
	c := Config{}
	for name, d := range declared {
		if d.defaultValue != nil {
			c[name], _ = normalize(d.defaultValue, 0)
		}
	}
	return c
}

type declaration struct {
	defaultValue any // It is nil if the key has no default.
	check        func(any) (any, error)
}

// declared holds every key by name. It is complete once the package's variables are initialized.
var declared = map[string]declaration{}

// key declares a key with a default.
func key[T any](name string, defaultValue T, convert func(any) (T, error)) Key[T] {
	k := optionalKey(name, convert)
	k.defaultValue = defaultValue
	declared[name] = declaration{defaultValue: defaultValue, check: declared[name].check}
	return k
}

// optionalKey declares a key for which being unset has a meaning of its own.
func optionalKey[T any](name string, convert func(any) (T, error)) Key[T] {
	if _, ok := declared[name]; ok {
		panic("conf: " + name + " is declared twice")
	}
	declared[name] = declaration{check: func(raw any) (any, error) {
		v, err := convert(raw)
		if err != nil {
			return nil, err
		}
		converted, err := normalize(v, 0)
		// Where a float is declared, an integer is accepted and keeps its type.
		if clone, _ := normalize(raw, 0); reflect.DeepEqual(mapLeaves(clone, asFloat), converted) {
			return raw, nil
		}
		return converted, err
	}}
	return Key[T]{Name: name, convert: convert}
}

func asFloat(v any) any {
	if n, ok := v.(int64); ok {
		return float64(n)
	}
	return v
}

// asWritten makes [Check] validate a key's value without converting it, because Storm's own code reads the key too.
func asWritten[T any](k Key[T]) Key[T] {
	declared[k.Name] = declaration{defaultValue: declared[k.Name].defaultValue, check: func(raw any) (any, error) {
		_, err := k.convert(raw)
		return raw, err
	}}
	return k
}

// atLeast accepts whole numbers from low up to the largest that Java's int holds.
func atLeast(low int) func(any) (int, error) { return between(low, math.MaxInt32) }

func between(low, high int) func(any) (int, error) {
	return func(v any) (int, error) {
		n, ok := wholeNumber(v)
		if !ok || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("want a whole number from %d to %d, not %s", low, high, describe(v))
		}
		return int(n), nil
	}
}

func wholeNumber(v any) (int64, bool) {
	switch v := v.(type) {
	case int64:
		return v, true
	case float64:
		return int64(v), v == math.Trunc(v) && math.Abs(v) <= 1<<53
	case string:
		n, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64)
		return n, err == nil
	}
	return 0, false
}

func port(v any) (int, error) { return between(1, math.MaxUint16)(v) }

func boolean(v any) (bool, error) {
	switch v := v.(type) {
	case bool:
		return v, nil
	case string:
		if b, ok := booleans[v]; ok {
			return b, nil
		}
	}
	return false, fmt.Errorf("want true or false, not %s", describe(v))
}

// booleans are the spellings of true and false in YAML 1.1.
var booleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
	"yes": true, "Yes": true, "YES": true, "no": false, "No": false, "NO": false,
	"on": true, "On": true, "ON": true, "off": false, "Off": false, "OFF": false,
}

func text(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case bool, int64, float64:
		return describe(v), nil
	}
	return "", fmt.Errorf("want text, not %s", describe(v))
}

// listOf converts a list item by item. It accepts a single item as a list of one.
func listOf[T any](item func(any) (T, error)) func(any) ([]T, error) {
	return func(v any) (_ []T, err error) {
		raw, ok := v.([]any)
		if !ok {
			raw = []any{v}
		}
		list := make([]T, len(raw))
		for i := range raw {
			list[i], err = item(raw[i])
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return list, nil
	}
}

func mapOf[T any](item func(any) (T, error)) func(any) (map[string]T, error) {
	return func(v any) (_ map[string]T, err error) {
		raw, ok := v.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("want a map, not %s", describe(v))
		}
		m := make(map[string]T, len(raw))
		for k := range raw {
			m[k], err = item(raw[k])
			if err != nil {
				return nil, fmt.Errorf("entry %q: %w", k, err)
			}
		}
		return m, nil
	}
}
