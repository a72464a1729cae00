// Package conf loads and layers storm.yaml, and declares each key that gale reads.
//
// Start at [Load] and [Key]. The keys are declared in keys_*.go, whose comments are the source of docs/keys.md.
// [ClassifyKeys] is behind gale conf check, [CheckSecurity] stops a daemon that is asked for security that gale lacks,
// and [Masked] hides secrets.
package conf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// Config maps keys to values. A value is nil, a bool, an int64, a float64, a
// string, or a []any or map[string]any of those. [Check] turns other Go numbers,
// slices and maps into these.
type Config map[string]any

// Merge returns the layers as one Config. A later layer replaces a key's whole value; nested maps are not merged.
func Merge(layers ...Config) Config {
	merged := Config{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// MarshalJSON gives every float a point or an exponent, because Java tells 1 from 1.0.
func (c Config) MarshalJSON() ([]byte, error) {
	out := make(map[string]any, len(c))
	for name, v := range c {
		v, err := normalize(v, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		out[name] = mapLeaves(v, floatAsJSON)
	}
	return json.Marshal(out)
}

// UnmarshalJSON keeps integers, floats and nulls apart.
func (c *Config) UnmarshalJSON(data []byte) error {
	v, err := parseJSON(data)
	if err != nil {
		return err
	}
	m, ok := v.(map[string]any)
	if !ok && v != nil {
		return fmt.Errorf("a configuration is a JSON object, not %s", describe(v))
	}
	*c = m
	return nil
}

func parseJSON(data []byte) (any, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var v any
	if err := dec.Decode(&v); err != nil {
		return nil, err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return normalize(v, 0)
}

func floatAsJSON(v any) any {
	f, ok := v.(float64)
	if !ok {
		return v
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil // Storm's JSON writer does the same.
	}
	return json.Number(formatFloat(f))
}

func formatFloat(f float64) string {
	s := strconv.FormatFloat(f, 'g', -1, 64)
	if !strings.ContainsAny(s, ".eIN") {
		s += ".0"
	}
	return s
}

// mapLeaves replaces every scalar in v, in place.
func mapLeaves(v any, f func(any) any) any {
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = mapLeaves(v[i], f)
		}
		return v
	case map[string]any:
		for k := range v {
			v[k] = mapLeaves(v[k], f)
		}
		return v
	}
	return f(v)
}

const maxDepth = 100

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

// normalize returns a deep copy of v that is made of Config's types alone.
func normalize(v any, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	if n, ok := v.(json.Number); ok {
		if i, err := n.Int64(); err == nil {
			return i, nil
		}
		if !strings.ContainsAny(n.String(), ".eE") {
			return n.String(), nil // The integer is too long for 64 bits, and text keeps every digit.
		}
		return n.Float64()
	}
	switch r := reflect.ValueOf(v); {
	case v == nil:
		return nil, nil
	case r.Kind() == reflect.Bool:
		return r.Bool(), nil
	case r.Kind() == reflect.String:
		return r.String(), nil
	case r.CanInt():
		return r.Int(), nil
	case r.CanUint() && r.Uint() <= math.MaxInt64:
		return int64(r.Uint()), nil
	case r.CanFloat():
		return r.Float(), nil
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		return normalizeList(r, depth)
	case r.Kind() == reflect.Map && r.Type().Key().Kind() == reflect.String:
		return normalizeMap(r, depth)
	}
	return nil, fmt.Errorf("a %T cannot be stored; use booleans, numbers, text, lists and maps", v)
}

func normalizeList(r reflect.Value, depth int) (_ any, err error) {
	list := make([]any, r.Len())
	for i := range list {
		list[i], err = normalize(r.Index(i).Interface(), depth+1)
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

func normalizeMap(r reflect.Value, depth int) (_ any, err error) {
	m := make(map[string]any, r.Len())
	for k, v := range r.Seq2() {
		m[k.String()], err = normalize(v.Interface(), depth+1)
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

// describe names a value in an error message.
func describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	case string:
		return fmt.Sprintf("%.80q", v)
	case float64:
		return formatFloat(v)
	}
	return fmt.Sprint(v)
}
