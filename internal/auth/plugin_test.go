package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
)

// A recordingPlugin notes its questions, and gives one answer to all.
type recordingPlugin struct {
	storm1, permits bool
	err             error
	asked           []string
}

func (p *recordingPlugin) BeforeStorm2() bool { return p.storm1 }

func (p *recordingPlugin) Permit(_ context.Context, kind conf.PluginKind, q Question) (bool, error) {
	p.asked = append(p.asked, strings.TrimSpace(fmt.Sprint(kind, " ", q.Operation, " ", conf.TopologyName.Get(q.Conf))))
	return p.permits, p.err
}

var withOwnAuthorizer = conf.Config{
	conf.NimbusAuthorizer.Name: "com.example.NoopAuthorizer", conf.ThriftTransport.Name: conf.DigestTransport,
	conf.SupervisorUsers.Name: []any{"host"}, conf.NimbusAdmins.Name: []any{"root"},
}

func permitWith(t *testing.T, p Plugin, cfg conf.Config, c Caller, method string) error {
	t.Helper()
	a, err := New(cfg, conf.NimbusAuthorizer)
	if err != nil {
		t.Fatal(err)
	}
	name := "words"
	if r, _ := RequestOf(method, struct{ ID string }{"id"}); r.Ref.ID != "" {
		name = "words-1-1700000000"
	}
	r, _ := RequestOf(method, struct{ Name string }{name})
	return a.WithPlugin(p).Permit(WithCaller(t.Context(), c), r, func(context.Context, TopologyRef) (TopologyACL, error) { return TopologyACL{Owner: "alice"}, nil })
}

func TestAnOwnAuthorizerIsAskedInStormsWords(t *testing.T) {
	for _, c := range []struct{ method, storm2, storm1 string }{
		{"submitTopologyWithOpts", "submitTopology words", ""},
		{"killTopologyWithOpts", "killTopology words", ""},
		{"getTopologyInfoByNameWithOpts", "getTopologyInfo words", ""},
		{"getTopologyConf", "getTopologyConf words", ""},
		{"uploadChunk", "fileUpload", ""},
		{"getLeader", "getLeader", "getClusterInfo"},
		{"gale.getHealth", "getTopologyInfo words", ""},
		{"gale.beginUpdate", "killTopology words,authorizer submitTopology words", ""},
	} {
		for storm1, want := range map[bool]string{false: c.storm2, true: c.storm1} {
			if want == "" {
				want = c.storm2
			}
			p := &recordingPlugin{storm1: storm1, permits: true}
			err := permitWith(t, p, withOwnAuthorizer, Caller{Principal: "bob"}, c.method)
			if got := strings.Join(p.asked, ","); err != nil || got != "authorizer "+want {
				t.Errorf("%s asks %q, want %q: %v", c.method, got, want, err)
			}
		}
	}
}

func TestAnOwnAuthorizerFailsClosedAndSparesTheDaemons(t *testing.T) {
	down, lenient := &recordingPlugin{permits: true, err: errors.New("it hangs")}, &recordingPlugin{permits: true}
	for _, row := range methodsByPermission {
		for method := range strings.FieldsSeq(row.methods) {
			if permitWith(t, down, withOwnAuthorizer, Caller{Principal: "alice"}, method) == nil || permitWith(t, nil, withOwnAuthorizer, Caller{Principal: "alice"}, method) == nil {
				t.Errorf("a user may call %s without the class's answer", method)
			}
			if permitWith(t, lenient, withOwnAuthorizer, Caller{}, method) == nil {
				t.Errorf("an anonymous caller may call %s, although others log in", method)
			}
			if got := permitWith(t, lenient, withOwnAuthorizer, Caller{Principal: "alice"}, method) == nil; got != (row.permission > Supervise) {
				t.Errorf("under a class that permits everything, a user's %s is permitted: %v", method, got)
			}
			if got := permitWith(t, down, withOwnAuthorizer, Caller{Principal: "host"}, method) == nil; got != (Administer < row.permission && row.permission <= Connect) {
				t.Errorf("while the class is down, a supervisor's %s is permitted: %v", method, got)
			}
		}
	}
	open := conf.Config{conf.NimbusAuthorizer.Name: "com.example.ByAddress"}
	for _, method := range []string{"gale.awaitWork", "beginBlobDownload", "downloadBlobChunk", "sendSupervisorWorkerHeartbeat", "gale.writeFile"} {
		if err := permitWith(t, down, open, Caller{}, method); err != nil {
			t.Errorf("without logins: %v", err)
		}
	}
	if err := permitWith(t, down, withOwnAuthorizer, Caller{Principal: "alice", Topology: "words-1-1700000000"}, "sendSupervisorWorkerHeartbeat"); err != nil {
		t.Errorf("a worker: %v", err)
	}
	if permitWith(t, down, open, Caller{}, "killTopology") == nil {
		t.Error("without logins, a kill needs no answer")
	}
}

func TestAnOwnImpersonationAuthorizerDecides(t *testing.T) {
	cfg := conf.Config{conf.ImpersonationAuthorizer.Name: "com.example.NoopAuthorizer"}
	for _, permits := range []bool{false, true} {
		p := &recordingPlugin{permits: permits}
		err := permitWith(t, p, cfg, Caller{Principal: "alice", RealPrincipal: "proxy"}, "activate")
		if (err == nil) != permits || fmt.Sprint(p.asked) != "[impersonationAuthorizer activate words]" {
			t.Errorf("asked %q: %v", p.asked, err)
		}
	}
}
