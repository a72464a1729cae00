package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
)

func TestShellBoltsSayWhereTheirStateIs(t *testing.T) {
	exactlyOnce, stateless := conf.Config{conf.ExactlyOnce.Name: true}, conf.Config{conf.ShellStateless.Name: true}
	managed := conf.Config{conf.ShellManaged.Name: true}
	for _, c := range []struct {
		topology, bolt conf.Config
		other          Kind
		want           string
	}{
		{nil, nil, Connector, "<nil>"},
		{exactlyOnce, nil, Connector, "set gale.shell.stateless: true on it"},
		{exactlyOnce, stateless, Connector, "<nil>"},
		{exactlyOnce, managed, Connector, "<nil>"},
		{conf.Merge(exactlyOnce, stateless), nil, Connector, "<nil>"},
		{conf.Merge(exactlyOnce, managed), nil, Connector, "is a shell bolt"},
		{nil, managed, Java, "a topology with Java code takes no checkpoints"},
	} {
		top := &Topology{Components: []Component{{ID: "in", Role: Spout, Kind: c.other}, {ID: "count", Role: Bolt, Kind: Shell, Conf: c.bolt}}}
		if got := fmt.Sprint(CheckGuarantee(top, c.topology)); !strings.Contains(got, c.want) {
			t.Errorf("with %v and %v on the bolt: %s", c.topology, c.bolt, got)
		}
	}
}
