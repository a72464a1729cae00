package conf

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

// isolate gives the test an empty working directory and home, and returns the directory.
func isolate(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for _, name := range []string{"STORM_HOME", "JSTORM_HOME", "STORM_CONF_DIR", "JSTORM_CONF_DIR"} {
		t.Setenv(name, "")
	}
	return dir
}

func wantLoaded(t *testing.T, s Sources, want Config) {
	t.Helper()
	c, err := Load(s)
	if err != nil {
		t.Fatal(err)
	}
	for name, v := range want {
		if diff := cmp.Diff(v, c[name]); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestSearchOrder(t *testing.T) {
	isolate(t)
	wantLoaded(t, Sources{}, Config{"from": nil, "nimbus.thrift.port": int64(6627)})
	write(t, "conf/storm.yaml", "from: conf")
	wantLoaded(t, Sources{}, Config{"from": "conf"})
	for _, variable := range []string{"JSTORM_CONF_DIR", "STORM_CONF_DIR"} {
		t.Setenv(variable, variable)
		_, err := Load(Sources{})
		wantError(t, err, variable+"/storm.yaml")
		write(t, variable+"/storm.yaml", "only.here: 1\nfrom: "+variable)
		wantLoaded(t, Sources{Client: true}, Config{"from": variable})
	}
	write(t, "home/.storm/storm.yaml", "from: home")
	wantLoaded(t, Sources{Client: true}, Config{"from": "home"})
	wantLoaded(t, Sources{}, Config{"from": "STORM_CONF_DIR"})

	_, err := Load(Sources{File: "other.yaml"})
	wantError(t, err, "other.yaml")
	write(t, "STORM_CONF_DIR/other.yaml", "from: other")
	wantLoaded(t, Sources{File: "other.yaml"}, Config{"from": "other", "only.here": nil})
}

func TestLayers(t *testing.T) {
	dir := isolate(t)
	t.Setenv("JSTORM_HOME", dir)
	write(t, "conf/storm.yaml", `
nimbus.host: old
storm.zookeeper.servers: zk
storm.local.dir: "%JSTORM_HOME%/data"
topology.workers: "2"
map: {a: 1, b: 2}`)
	write(t, "conf/"+authFile, "auth: file")
	wantLoaded(t, Sources{Options: []string{`map={"a":1.0}`, "text=a=b,c", "quoted=\"1\"", "auth=option", "null=null"}}, Config{
		"nimbus.seeds": []any{"old"}, "storm.zookeeper.servers": []any{"zk"}, "topology.workers": int64(2),
		"storm.local.dir": filepath.Join(dir, "data"), "storm.log.dir": filepath.Join(dir, "logs"),
		"map": map[string]any{"a": 1.0}, "text": "a=b,c", "quoted": "1", "auth": "file", "null": nil,
	})
	wantLoaded(t, Sources{Options: []string{"nimbus.seeds=new"}}, Config{"nimbus.seeds": []any{"new"}})
	_, err := Load(Sources{Options: []string{"topology.workers"}})
	wantError(t, err, "want key=value")
}

func TestCheck(t *testing.T) {
	for _, good := range []any{"2", 2, uint8(2), 2.0} {
		c, err := Check(Config{TopologyWorkers.Name: good, "own": []int{1}})
		if diff := cmp.Diff(Config{TopologyWorkers.Name: int64(2), "own": []any{int64(1)}}, c); err != nil || diff != "" {
			t.Errorf("Check(%#v): %v\n%s", good, err, diff)
		}
	}
	for _, bad := range []any{"two", -1, []any{2}, 2.5, true, int64(1) << 31, os.Stdin} {
		c := Config{TopologyWorkers.Name: bad}
		_, err := Check(c)
		wantError(t, err, TopologyWorkers.Name)
		if n, ok := TopologyWorkers.Lookup(c); n != 1 || ok {
			t.Errorf("Lookup(%#v) = %d, %t", bad, n, ok)
		}
	}
	if _, err := Check(Defaults()); err != nil {
		t.Error(err)
	}
}

func TestJSONKeepsKinds(t *testing.T) {
	scalars := rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny())
	values := rapid.OneOf(scalars, rapid.SliceOf(scalars).AsAny(), rapid.MapOf(rapid.String(), scalars).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		want := Config(rapid.MapOf(rapid.String(), values).Draw(t, "config"))
		data, err := json.Marshal(want)
		var got Config
		if err != nil || json.Unmarshal(data, &got) != nil || !cmp.Equal(want, got) {
			t.Fatalf("%s came back as %v, %v", data, got, err)
		}
	})
}

func TestUnsupportedSecurityFailsClosed(t *testing.T) {
	for name, c := range map[string]struct{ harmless, asking any }{
		"storm.thrift.transport":          {"backtype.storm.security.auth.kerberos.KerberosSaslTransportPlugin", "org.example.OwnTransportPlugin"},
		"drpc.authorizer":                 {nil, "org.example.OwnAuthorizer"},
		"storm.zookeeper.auth.scheme":     {"digest", "ip"},
		"storm.resource.isolation.plugin": {"org.apache.storm.container.cgroup.CgroupManager", "org.apache.storm.container.docker.DockerManager"},
	} {
		if err := CheckSecurity(Merge(Defaults(), Config{name: c.harmless})); err != nil {
			t.Error(err)
		}
		wantError(t, CheckSecurity(Config{name: c.asking}), name)
	}
}
