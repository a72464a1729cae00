package jaas

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = "\ufeff/* two\r\nlines */ StormServer {\r\n  a.b.DigestLoginModule required // note\r\n" +
	`user_super="a;b}//c" user_bob = 'q\"\\\t' "user_x@y"="é"; other.Module optional debug=true;` + "\r\n};\r\nEmpty {};"

func TestAFileAsPeopleSaveIt(t *testing.T) {
	got, err := parse([]byte(sample))
	want := map[string]Section{Server: {"user_super": "a;b}//c", "user_bob": "q\"\\\t", "user_x@y": "é", "debug": "true"}, "Empty": {}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestErrorsGiveTheLineAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"A {\nm required password=\"hush;\n};":  "a quote is not closed",
		"A {\nm required password=\"hush\" };":  "2: want an option, or ;",
		"A {\nm required password \"hush\"; };": "2: want =",
		"A { m required; }":                     "1: want ; after }",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, text []byte) {
		if sections, err := parse(text); err == nil && len(sections) > strings.Count(string(text), "{") {
			t.Errorf("got %v", sections)
		}
	})
}
