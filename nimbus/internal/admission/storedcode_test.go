package admission

import (
	"slices"
	"testing"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

func TestPinningTasksKeepsWhatTheReservedKeysSay(t *testing.T) {
	p, _, jar := admit(t, nil, `{}`)
	args := nimbustest.Submission("wc", "")
	editCount(&args, func(b *storm.Bolt) {
		b.Common.JSONConf = `{"gale.shell.command": ["a", "b", "c"], "gale.window.size.ms": 5}`
	})
	s, err := p.Submit(args, jar)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := stormwire.ToModel(&s.Code)
	if err != nil {
		t.Fatal(err)
	}
	if c := stored.Component("count"); !slices.Equal(c.Command, []string{"a", "b", "c"}) || c.Windows == nil || conf.TopologyTasks.Get(c.Conf) == 0 {
		t.Errorf("the bolt is stored as %+v", c)
	}
}
