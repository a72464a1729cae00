package shellwire

import (
	"bytes"
	"testing"
)

func decodeTyped(text []byte) ([]byte, error) {
	d := decoder{text: text, typed: true, wide: true}
	v := d.value(0)
	d.expectEnd()
	return AppendTyped(nil, v), d.err
}

var typedTexts = []string{
	`[null,true,-5,1.0,NaN,-Infinity,123456789012345678901234567890,"\udcff"]`,
	`[{"$bytes":"AP8="},{"$timestamp":-1},{"$decimal":"-12.50"},{}]`,
	`{"$map":[1,{"$map":["$bytes","text"]},[],{"$a":1,"$b":2}]}`,
}

func TestTypedValuesComeBackAsTheyWere(t *testing.T) {
	for _, text := range typedTexts {
		if got, err := decodeTyped([]byte(text)); err != nil || string(got) != text {
			t.Errorf("%s became %s, %v", text, got, err)
		}
	}
}

func TestBrokenTagsAreRefused(t *testing.T) {
	for _, text := range []string{
		`{"$bytes":"*"}`, `{"$bytes":1}`, `{"$decimal":"NaN"}`, `{"$timestamp":9000000000000000000}`, `{"$map":[1]}`, `{"$other":1}`, `[1,]`, `[`,
	} {
		if got, err := decodeTyped([]byte(text)); err == nil {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func FuzzTyped(f *testing.F) {
	for _, text := range typedTexts {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		once, err := decodeTyped(text)
		if err != nil {
			return
		}
		if twice, err := decodeTyped(once); err != nil && !bytes.Contains(once, []byte("$decimal")) || err == nil && !bytes.Equal(once, twice) {
			t.Errorf("%s became %s, %v", once, twice, err)
		}
	})
}
