package admission

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

const (
	stormRuntime = "storm@2.8.3"
	optOut       = `{"gale.transport.authentication": false}`
	optIn        = `{"gale.transport.authentication": true}`
)

var check = nimbustest.Check

// admit submits a shell topology to a cluster that has native workers and Storm's.
func admit(t *testing.T, nimbus conf.Config, own string) (p Policy, running Running, jar string) {
	t.Helper()
	p = Policy{Conf: conf.Merge(conf.Defaults(), nimbus), Supervisors: []cluster.Supervisor{{Runtimes: []string{cluster.NativeRuntime, stormRuntime}}}}
	p.Dialect, p.Client = dialect.Storm{}, dialect.StormClient{}
	if conf.IsJStorm(nimbus) {
		p.Dialect = dialect.JStorm{}
	}
	jar = filepath.Join(t.TempDir(), "topology.jar")
	check(t, os.WriteFile(jar, nimbustest.Jar(t, "resources/main.py", nil), 0o600))
	args := nimbustest.Submission("wc", "")
	args.JSONConf = own
	s, err := p.Submit(args, jar)
	check(t, err)
	return p, Running{Topology: cluster.Topology{Base: s.Base, Record: s.Record}, Code: s.Code, Conf: s.Conf}, jar
}

func TestNativeWorkersAuthenticateUnlessTheyOptOut(t *testing.T) {
	for _, c := range []struct {
		nimbus conf.Config
		own    string
		want   bool
	}{
		{nil, `{}`, true},
		{conf.Config{conf.NettyAuthentication.Name: false}, `{"storm.messaging.netty.authentication": false}`, true},
		{conf.Config{conf.Dialect.Name: conf.JStormDialect}, `{}`, true},
		{nil, optOut, false},
		{conf.Config{"gale.transport.authentication": false}, `{}`, false},
		{conf.Config{"gale.transport.authentication": false}, optIn, true},
		{conf.Config{conf.NettyAuthentication.Name: true}, optOut, true},
		{nil, `{"gale.runtime": "storm"}`, false},
	} {
		_, running, _ := admit(t, c.nimbus, c.own)
		if got := conf.TransportSecret.Get(running.Conf) != ""; got != c.want {
			t.Errorf("%v under %v has a secret: %v", c.own, c.nimbus, got)
		}
		if conf.NettyAuthentication.Get(running.Conf) != conf.NettyAuthentication.Get(c.nimbus) {
			t.Errorf("%v under %v changes what Storm's workers would do", c.own, c.nimbus)
		}
	}
}

func TestUpdatesAndRebalancesKeepTheSecretOrItsAbsence(t *testing.T) {
	for name, c := range map[string]struct {
		own, change string
		unstored    []string
	}{
		"by default":               {`{}`, optOut, nil},
		"opted out":                {optOut, optIn, nil},
		"from before that default": {`{}`, optIn, []string{"gale.transport.authentication", conf.TransportSecret.Name}},
	} {
		t.Run(name, func(t *testing.T) {
			p, old, jar := admit(t, nil, c.own)
			for _, key := range c.unstored {
				delete(old.Conf, key)
			}
			updated, err := p.Update(old, nil, `{"label": 2}`, jar)
			check(t, err)
			rebalanced, err := Reconfigure(updated.Conf, storm.RebalanceOptions{TopologyConfOverrides: `{"label": 3}`})
			check(t, err)
			if key := conf.TransportSecret.Name; updated.Conf[key] != old.Conf[key] || rebalanced[key] != old.Conf[key] {
				t.Errorf("the secret went from %v to %v and %v", old.Conf[key], updated.Conf[key], rebalanced[key])
			}
			_, updateErr := p.Update(old, nil, c.change, jar)
			_, rebalanceErr := Reconfigure(old.Conf, storm.RebalanceOptions{TopologyConfOverrides: c.change})
			for _, err := range []error{updateErr, rebalanceErr} {
				if err == nil || !strings.Contains(err.Error(), "cannot change gale.transport.authentication") {
					t.Errorf("%s gave %v", c.change, err)
				}
			}
		})
	}
}

func TestAMoveGivesTheNewWorkersTheirSecret(t *testing.T) {
	move := func(own, runtime string) (conf.Config, error) {
		p, running, jar := admit(t, nil, own)
		stored := Stored{Code: running.Code, Conf: running.Conf, JarPath: jar}
		_, err := p.ChangeRuntime(&stored, running.Record, runtime)
		return stored.Conf, err
	}
	if cfg, err := move(`{"gale.runtime": "storm"}`, cluster.NativeRuntime); err != nil || conf.TransportSecret.Get(cfg) == "" {
		t.Errorf("native workers get no secret: %v", err)
	}
	if _, err := move(`{}`, stormRuntime); err != nil {
		t.Errorf("the default keeps a topology from Storm's workers: %v", err)
	}
	if cfg, err := move(`{"storm.messaging.netty.authentication": true}`, stormRuntime); err != nil || conf.ZooKeeperTopologyPayload.Get(cfg) == "" {
		t.Errorf("Storm's workers get no secret: %v", err)
	}
	if _, err := move(`{"storm.messaging.netty.tls.enable": true}`, stormRuntime); err == nil {
		t.Error("a topology that asks for TLS moves to workers that cannot have it")
	}
}
