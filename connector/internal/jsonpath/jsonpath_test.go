package jsonpath

import (
	"testing"

	"github.com/gale/gale/topology"
)

func TestFind(t *testing.T) {
	s := topology.String
	v := topology.Map(s("a.b"), topology.List(s("first"), topology.Map(topology.Int(7), s("seventh"))))
	for text, want := range map[string]string{
		`$['a.b'][0]`: "first", `["a.b"][1][7]`: "seventh", `$['a.b'][2]`: "", `$['a.b'].x`: "", `$['a.b'][0].x`: "", `a.b`: "",
	} {
		if path, err := Parse(text); err != nil || path.Find(v).String() != want {
			t.Errorf("%s gives %v and %v, want %q", text, path.Find(v), err, want)
		}
	}
}
