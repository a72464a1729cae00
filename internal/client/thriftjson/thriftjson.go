// Package thriftjson converts Thrift structs to values that encoding/json can print, with the field names of Storm's
// IDL, such as num_workers. See [Convert].
package thriftjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

// Convert returns v as maps, slices and scalars. It leaves out unset fields, and shows only the length of binary
// ones. A map key that is not a string is replaced by its JSON text.
func Convert(v any) any { return convert(reflect.ValueOf(v)) }

func convert(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer:
		return convert(v.Elem())
	case reflect.Struct:
		fields := map[string]any{}
		for field, value := range v.Fields() {
			tag := field.Tag.Get("thrift")
			if unset := value.IsZero() && (value.Kind() == reflect.Pointer || strings.HasSuffix(tag, "optional")); !unset && field.Type.Size() > 0 {
				fields[strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}${3}_${2}${4}"))] = convert(value)
			}
		}
		return fields
	case reflect.Map:
		entries := map[string]any{}
		for key, value := range v.Seq2() {
			entries[keyText(key)] = convert(value)
		}
		return entries
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return fmt.Sprintf("(%d bytes)", v.Len())
		}
		items := make([]any, v.Len())
		for i := range items {
			items[i] = convert(v.Index(i))
		}
		return items
	}
	if named, ok := v.Interface().(fmt.Stringer); ok {
		return named.String()
	}
	return v.Interface()
}

func keyText(key reflect.Value) string {
	if key.Kind() == reflect.String {
		return key.String()
	}
	text, _ := json.Marshal(convert(key)) // keys are made of integers and text
	return string(text)
}
