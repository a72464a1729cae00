package integration

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
)

// A wireField is what Describe.java says of a path of field ids.
type wireField struct {
	kind             string
	required, always bool
}

func addFields(fields map[string]wireField, path string, t reflect.Type) {
	for f := range t.Fields() {
		if id, presence, _ := strings.Cut(f.Tag.Get("thrift"), ","); id != "" {
			addValue(fields, path+"."+id, f.Type, presence == "required", presence != "optional")
		}
	}
}

func addValue(fields map[string]wireField, path string, t reflect.Type, required, always bool) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	kind := map[reflect.Kind]int{reflect.Bool: 2, reflect.Float64: 4, reflect.Int32: 8, reflect.Int64: 10, reflect.String: 11, reflect.Struct: 12, reflect.Map: 13, reflect.Slice: 15}[t.Kind()]
	switch {
	case t == reflect.TypeFor[[]byte]():
		kind = 11
	case t.Kind() == reflect.Struct:
		addFields(fields, path, t)
	case t.Kind() == reflect.Map:
		addValue(fields, path+".k", t.Key(), false, true)
		fallthrough
	case t.Kind() == reflect.Slice:
		addValue(fields, path+".v", t.Elem(), false, true)
		if strings.HasPrefix(t.Name(), "Set[") {
			kind = 14
		}
	}
	fields[path] = wireField{fmt.Sprint(kind), required, always}
}

// A field that both sides know must have the same type. gale must write each field that JStorm requires,
// and must not require one that JStorm may leave out.
func TestWireTypesMatchJStormsClasses(t *testing.T) {
	ours := map[string]wireField{}
	for _, m := range jstorm.NimbusMethods() {
		ours[m.Name+"("], ours[m.Name+")"] = wireField{kind: "-"}, wireField{kind: "-"}
		addFields(ours, m.Name+"(", m.Args)
		if m.Result != reflect.TypeFor[thrift.Void]() {
			addValue(ours, m.Name+").0", m.Result, false, true)
		}
		for i := range m.Throws {
			ours[fmt.Sprint(m.Name, ").", i+1)] = wireField{kind: "12"}
		}
	}
	for _, version := range []string{"2.2.1", "2.1.1"} {
		dir := filepath.Join(fixture.Root(t), "integration/testdata/jstorm")
		java := fixture.InstallJStormLine(t, version).Classes.Compile(t, "-nowarn", dir+"/Describe.java", dir+"/Driver.java")
		theirs := map[string]wireField{}
		for line := range strings.Lines(fixture.Run(t, java.Command("Describe"))) {
			if f := strings.Fields(line); len(f) == 4 && f[0] == ">" {
				theirs[f[1]] = wireField{kind: f[2], required: f[3] == "true"}
			}
		}
		parentOf := func(path string) string { return path[:max(strings.LastIndex(path, "."), 0)] }
		var faults []string
		for path, their := range theirs {
			our, known := ours[path]
			_, parentKnown := ours[parentOf(path)]
			// Only optional fields within a struct may be unknown: no method, argument, result or exception.
			if known && our.kind != their.kind || their.required && parentKnown && !our.always || !known && strings.Count(path, ".") < 2 {
				faults = append(faults, fmt.Sprintf("%s is %+v, and ours %+v", path, their, our))
			}
		}
		for path, our := range ours {
			if _, parentKnown := theirs[parentOf(path)]; our.required && parentKnown && strings.Contains(path, "(") && !theirs[path].required {
				faults = append(faults, path+" may be left out")
			}
		}
		slices.Sort(faults)
		if len(faults) > 0 || len(theirs) < 1000 {
			t.Errorf("JStorm %s, of %d fields:\n%s", version, len(theirs), strings.Join(faults, "\n"))
		}
	}
}
