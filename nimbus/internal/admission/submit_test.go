package admission

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/nimbustest"
	"github.com/gale/gale/nimbus/internal/status"
)

// wantError wants an error that contains text, or no error if text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err != nil) != (text != "") || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func editCount(args *storm.SubmitArgs, edit func(*storm.Bolt)) {
	bolt := args.Topology.Bolts["count"]
	edit(&bolt)
	args.Topology.Bolts["count"] = bolt
}

func TestSubmitRefuses(t *testing.T) {
	for want, c := range map[string]struct {
		nimbus conf.Config
		own    string
		edit   func(*storm.SubmitArgs)
	}{
		"not a JSON object":              {own: `[`},
		"asks for 3 workers":             {nimbus: conf.Config{conf.NimbusSlotsPerTopology.Name: int64(2)}, own: `{"topology.workers": 3}`},
		"asks for 4 executors":           {nimbus: conf.Config{conf.NimbusExecutorsPerTopology.Name: int64(3)}},
		"which no worker holds":          {own: `{"topology.component.resources.onheap.memory.mb": 1e6}`},
		`cannot be called "resources"`:   {own: `{"topology.blobstore.map": {"a": {"localname": "resources"}}}`},
		`are both called "b"`:            {own: `{"topology.blobstore.map": {"a": {"localname": "b"}, "b": {}}}`},
		`no spout or bolt "x"`:           {own: fmt.Sprintf(`{%q: {"x": 2}}`, conf.Tasks.Name)},
		"only native workers can run it": {own: fmt.Sprintf(`{"gale.runtime": "storm", %q: {"count": 2}}`, conf.Tasks.Name)},
		"comes from a client of storm":   {own: `{"gale.runtime": "jstorm"}`},
		"neither ACTIVE nor INACTIVE":    {edit: func(a *storm.SubmitArgs) { a.Options = &storm.SubmitOptions{InitialStatus: 9} }},
		`"a/b"`:                          {edit: func(a *storm.SubmitArgs) { a.Name = "a/b" }},
		"parallelism is 0": {edit: func(a *storm.SubmitArgs) {
			editCount(a, func(b *storm.Bolt) { b.Common.ParallelismHint = new(int32(0)) })
		}},
	} {
		t.Run(want, func(t *testing.T) {
			p, _, jar := admit(t, nil, `{}`)
			p.Conf = conf.Merge(p.Conf, c.nimbus)
			args := nimbustest.Submission("wc", "")
			args.JSONConf = cmp.Or(c.own, `{}`)
			if c.edit != nil {
				c.edit(&args)
			}
			_, err := p.Submit(args, jar)
			wantError(t, err, want)
		})
	}
}

func TestSubmitChoosesTheRuntime(t *testing.T) {
	native, both, java := []string{cluster.NativeRuntime}, []string{cluster.NativeRuntime, stormRuntime}, []string{stormRuntime}
	hosted := "native+" + stormRuntime
	all := []string{cluster.NativeRuntime, hosted, stormRuntime}
	for name, c := range map[string]struct {
		offered       []string
		own           string
		javaBolt      bool
		dialect       dialect.Admission
		want, wantErr string
	}{
		"shell components are native":       {offered: both, want: cluster.NativeRuntime},
		"but not beside a Java supervisor":  {offered: java, want: stormRuntime},
		"unless the topology asks for that": {offered: java, own: `{"gale.runtime": "native"}`, want: cluster.NativeRuntime},
		"a family becomes a release":        {offered: both, own: `{"gale.runtime": "storm"}`, want: stormRuntime},
		"Java runs on the host":             {offered: all, javaBolt: true, want: hosted},
		"unless it asks for stock workers":  {offered: all, javaBolt: true, own: `{"gale.runtime": "storm"}`, want: stormRuntime},
		"or the host cannot run it":         {offered: all, javaBolt: true, own: `{"topology.enable.classloader": true}`, want: stormRuntime},
		"which is an error if it was asked": {offered: all, javaBolt: true, own: `{"topology.enable.classloader": true, "gale.runtime": "native"}`, wantErr: "because it sets"},
		"or a supervisor lacks the host":    {offered: both, javaBolt: true, want: stormRuntime},
		"Java needs an install":             {offered: native, javaBolt: true, wantErr: "no supervisor runs storm@VERSION"},
		"Storm's shell runs on JStorm":      {offered: both, dialect: dialect.JStorm{}, want: cluster.NativeRuntime},
		"Storm's Java does not":             {offered: both, dialect: dialect.JStorm{}, javaBolt: true, wantErr: "this is a cluster of JStorm"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _, jar := admit(t, nil, `{}`)
			p.Supervisors, p.Dialect = []cluster.Supervisor{{Runtimes: c.offered}}, cmp.Or(c.dialect, p.Dialect)
			args := nimbustest.Submission("wc", "")
			args.JSONConf = c.own
			if c.javaBolt {
				editCount(&args, func(b *storm.Bolt) { b.BoltObject = storm.ComponentObject{SerializedJava: []byte("object")} })
			}
			s, err := p.Submit(args, jar)
			wantError(t, err, c.wantErr)
			if err == nil && s.Record.Runtime != c.want {
				t.Errorf("got %s, want %s", s.Record.Runtime, c.want)
			}
		})
	}
}

func TestSubmitDecidesTheOwner(t *testing.T) {
	const claim = `{"topology.submitter.user": "bob"}`
	for _, c := range []struct{ login, own, want string }{
		{"", `{}`, "nimbus"},
		{"", claim, "bob"},
		{"alice", claim, "alice"},
	} {
		p, _, jar := admit(t, nil, `{}`)
		p.User, p.Owner = "nimbus", c.login
		args := nimbustest.Submission("wc", "")
		args.JSONConf = c.own
		s, err := p.Submit(args, jar)
		check(t, err)
		if s.Base.Owner != c.want || s.Base.Principal != c.login {
			t.Errorf("%+v: the owner is %q, and the principal %q", c, s.Base.Owner, s.Base.Principal)
		}
	}
}

func TestTheClientDecidesWhatAHintMeans(t *testing.T) {
	// The bolt has the hint 2, and topology.tasks 4.
	for client, want := range map[dialect.Client]int32{dialect.StormClient{}: 4, dialect.JStormClient{}: 2} {
		p, _, jar := admit(t, nil, `{}`)
		p.Client = client
		s, err := p.Submit(nimbustest.Submission("wc", ""), jar)
		check(t, err)
		if got := taskCounts(s.Record.Tasks)["count"]; got != want {
			t.Errorf("%T: %d tasks, want %d", client, got, want)
		}
	}
}

func TestUpdateKeepsWhatOldAndNewWorkersShare(t *testing.T) {
	for name, c := range map[string]struct {
		changes string
		edit    func(*storm.Bolt)
		wantErr string
	}{
		"a key of the user's": {changes: `{"label": 2}`},
		"another script":      {edit: func(b *storm.Bolt) { b.BoltObject.Shell = &storm.ShellComponent{ExecutionCommand: "sh", Script: "b"} }},
		"the runtime":         {changes: `{"gale.runtime": "storm"}`, wantErr: "cannot go from native to " + stormRuntime},
		"the ackers":          {changes: `{"topology.acker.executors": 5}`, wantErr: "cannot change topology.acker.executors"},
		"the tasks":           {edit: func(b *storm.Bolt) { b.Common.JSONConf = `{"topology.tasks": 5}` }, wantErr: `gives "count" 5 tasks, and it has 4`},
		"the streams": {
			edit: func(b *storm.Bolt) {
				b.Common.Streams = map[string]storm.StreamInfo{"more": {OutputFields: []string{"f"}}}
			},
			wantErr: `the streams or the inputs of "count"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, old, jar := admit(t, nil, `{}`)
			next := nimbustest.Submission("wc", "")
			if c.edit != nil {
				editCount(&next, c.edit)
			}
			_, err := p.Update(old, &next.Topology, c.changes, jar)
			wantError(t, err, c.wantErr)
		})
	}
}

func TestRebalanceChecksItsOptions(t *testing.T) {
	for want, options := range map[string]storm.RebalanceOptions{
		"":                             {NumWorkers: new(int32(3)), NumExecutors: map[string]int32{"count": 4}, TopologyConfOverrides: `{"label": 2}`},
		"must be at least 1, not 0":    {NumWorkers: new(int32(0))},
		"asks for 4 workers":           {NumWorkers: new(int32(4))},
		`no component "x"`:             {NumExecutors: map[string]int32{"x": 1}},
		`executors of "count"`:         {NumExecutors: map[string]int32{"count": 0}},
		"cannot change topology.tasks": {TopologyConfOverrides: `{"topology.tasks": 2}`},
	} {
		p, running, _ := admit(t, conf.Config{conf.NimbusSlotsPerTopology.Name: int64(3)}, `{}`)
		var err error
		running.Base, err = status.Rebalance(running.Base, options, 0)
		check(t, err)
		wantError(t, p.Rebalance(running.Topology, running.Conf), want)
	}
}

func TestPlaceCheckpoints(t *testing.T) {
	left := cluster.Retained{TopologyID: "wc-1", Storage: gale.Storage{Lineage: "wc-1", Checkpoint: 7, Location: "old"}}
	expired := left
	expired.Expired = true
	for name, c := range map[string]struct {
		cfg      conf.Config
		previous *cluster.Retained
		want     gale.Storage
		wantErr  string
	}{
		"the first of its name": {want: gale.Storage{Lineage: "wc-2"}},
		"continues the log":     {previous: &left, want: gale.Storage{Lineage: "wc-1", Checkpoint: 7, Location: "old", Generation: 1, Resumes: "wc-1"}},
		"starts fresh":          {cfg: conf.Config{conf.CheckpointFresh.Name: true}, previous: &left, want: gale.Storage{Lineage: "wc-2", Superseded: "old"}},
		"moves to another directory": {
			cfg: conf.Config{conf.CheckpointDir.Name: t.TempDir()}, previous: &left,
			want: gale.Storage{Lineage: "wc-2", From: "old", Superseded: "old", Resumes: "wc-1"},
		},
		"does not start empty in silence": {previous: &expired, wantErr: "submit with --fresh"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Submission{Record: cluster.Record{Runtime: cluster.NativeRuntime, ExactlyOnce: true}, Conf: c.cfg}
			err := s.PlaceCheckpoints("wc-2", nil, c.previous)
			wantError(t, err, c.wantErr)
			if err == nil && s.Record.Storage != c.want {
				t.Errorf("got %+v, want %+v", s.Record.Storage, c.want)
			}
		})
	}
}
