package conf

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func write(t *testing.T, file, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func wantValues(t *testing.T, file, wantJSON string) {
	t.Helper()
	var want Config
	if err := json.Unmarshal([]byte(wantJSON), &want); err != nil {
		t.Fatal(err)
	}
	d, err := readDocument(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, d.values); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestValuesAreSnakeYAMLs(t *testing.T) {
	for name, c := range map[string]struct{ yaml, json string }{
		"empty":            {"# nothing\n", `{}`},
		"marker alone":     {"---\n", `{}`},
		"marker":           {"---\na: 1", `{"a":1}`},
		"one-space indent": {" a: 1\n b:\n    - x\n", `{"a":1,"b":["x"]}`},
		"items at margin":  {"a:\n- 1\n# note\n- 2 # two\n", `{"a":[1,2]}`},
		"repeated key":     {"a:\nb: {c: 1, c: 2}\na: [1]\n", `{"a":[1],"b":{"c":2}}`},
		"space and colon":  {"a : 'it''s'  \n\"b\" : null\n", `{"a":"it's","b":null}`},
		"flow":             {"a: [x, y]\nb: {\n  c: [1],\n}\n", `{"a":["x","y"],"b":{"c":[1]}}`},
		"CRLF":             {"a: x\r\nb: 1\r\n", `{"a":"x","b":1}`},
		"BOM":              {"\ufeffa: 1\n", `{"a":1}`},
		"UTF-16":           {"\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
		"GBK comment":      {"# \xc5\xe4\xd6\xc3\na: 1 # \xb6\xcb\xbf\xda\nb: 2\n", `{"a":1,"b":2}`},
		"BOM and GBK":      {"\ufeff# \xc5\xe4\xd6\xc3\na: 1\n", `{"a":1}`},
		"Chinese":          {"# 配置\na: 值\n", `{"a":"值"}`},
		"curly quotes":     {"a: “x”", `{"a":"“x”"}`},
		"backslashes":      {`a: "c:\\storm"` + "\nb: c:\\storm", `{"a":"c:\\storm","b":"c:\\storm"}`},
		"placeholders":     {"a: sasl:${user}\nb: -Dp=%ID%", `{"a":"sasl:${user}","b":"-Dp=%ID%"}`},
		"booleans":         {"a: [yes, No, ON, off, True, y, n, tRue, 'yes']", `{"a":[true,false,true,false,true,"y","n","tRue","yes"]}`},
		"nulls":            {"a: [~, null, NULL, nULL, '']\nb:", `{"a":[null,null,null,"nULL",""],"b":null}`},
		"integers":         {"a: [010, 10_000, 0x1F, 0b11, -0, +7, 2147483648, 0o10, 089, '5']", `{"a":[8,10000,31,3,0,7,2147483648,"0o10","089","5"]}`},
		"base 60":          {"a: 1:30\nb: '1:1'\nc: -1:30.5\nd: 1:60\ne: 0:30", `{"a":90,"b":"1:1","c":-90.5,"d":"1:60","e":"0:30"}`},
		"floats":           {"a: [0.0, 32., .5, 1e3, 1_0.5, 1.2.3, .]", `{"a":[0.0,32.0,0.5,1000.0,10.5,"1.2.3","."]}`},
		"tags":             {"a: [!!str 1, !!float 1, !!int '2', !!bool yes]", `{"a":["1",1.0,2,true]}`},
		"blocks":           {"a: >\n x\n y\nb: |-\n 1\n", `{"a":"x y\n","b":"1"}`},
		"merge":            {"a: &a {x: 1, y: 1}\nb:\n  y: 2\n  <<: *a\n", `{"a":{"x":1,"y":1},"b":{"x":1,"y":2}}`},
	} {
		t.Run(name, func(t *testing.T) {
			wantValues(t, write(t, filepath.Join(t.TempDir(), mainFile), c.yaml), c.json)
		})
	}
	if got := plainScalar("-.inf"); got != math.Inf(-1) {
		t.Errorf("-.inf = %v", got)
	}
}

func TestErrorsNameFileLineAndKey(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += "a" + strconv.Itoa(i+1) + ": &a" + strconv.Itoa(i+1) + " [" + strings.Repeat("*a"+strconv.Itoa(i)+",", 8) + "]\n"
	}
	for name, c := range map[string]struct{ yaml, want string }{
		"only the first key indented":  {" a: 1\n b: 2\nlost.key: 3\nd: 4\n", ":3: lost.key: "},
		"a later key indented":         {"a: 'x'\nb: 'y'\n c: 2\nd: 3\n", ":3: c: "},
		"tab":                          {"a:\n\t- x\n", ":2: a: "},
		"missing colon":                {"a: 1\nui.port 9099\nb: 2\n", ":2: ui.port: "},
		"missing space":                {"ui.port:9099\n", ":1: ui.port: "},
		"no-break space after a colon": {"a:\u00a01\nb: 2\n", "replace the no-break"},
		"list of Nimbus hosts":         {"nimbus.host: [a, b]\n", ":1: nimbus.host: want text"},
		"second document":              {"a: 1\n---\nb: 2\n", ":2: a: a second document"},
		"unknown alias":                {"a: 1\nb: *c\nd: 1\n", ":2: b: "},
		"template":                     {"a: {{ host }}\n", ":1: a: a key must be"},
		"Java tag":                     {"a: !!java.io.File x\n", ":1: a: the value cannot be read"},
		"recursion":                    {"a: &a [*a]\n", ":1: a: values are nested"},
		"expansion":                    {bomb, "aliases expand"},
		"size":                         {strings.Repeat("#\n", maxFileSize), "is larger than"},
		"wrong type":                   {"a: 1\nnimbus.thrift.port: high\n", `:2: nimbus.thrift.port: want a whole number from 1 to 65535, not "high"`},
		"wrong item":                   {"nimbus.seeds:\n- a: b\n", ":1: nimbus.seeds: item 1: want text"},
		"GBK in a value that is used":  {"storm.local.dir: /\xc5\xe4\n", ":1: storm.local.dir: the value is not UTF-8"},
		"no-break space before a key":  {"a: 1\n\u00a0storm.local.dir: /x\n", ":2: storm.local.dir: the key is written"},
	} {
		t.Run(name, func(t *testing.T) {
			file := write(t, filepath.Join(t.TempDir(), mainFile), c.yaml)
			_, err := Load(Sources{File: file})
			wantError(t, err, file, c.want)
		})
	}
}
