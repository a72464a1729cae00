package conf

import (
	"strings"
	"testing"
)

func TestOnlyUsersOwnClassesNeedAJVM(t *testing.T) {
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{}, ""},
		{Config{TopologyValidator.Name: "backtype.storm.nimbus.DefaultTopologyValidator", StormScheduler.Name: "resource-aware", CredentialPlugins.Name: []any{}}, ""},
		{Config{TopologyValidator.Name: "org.apache.storm.nimbus.StrictTopologyValidator", NimbusAuthorizer.Name: "SimpleACLAuthorizer"}, ""},
		{Config{NimbusAuthorizer.Name: "com.example.NoopAuthorizer", StormScheduler.Name: " com.example.EvenScheduler "}, "com.example.NoopAuthorizer com.example.EvenScheduler"},
		{Config{CredentialRenewers.Name: []any{"a.B", "a.C"}, ActionNotifier.Name: ""}, "a.B a.C"},
		{Config{RackMapper.Name: "a.Racks"}, ""},
		{Config{RackMapper.Name: "a.Racks", StormScheduler.Name: "resource-aware"}, "a.Racks"},
		{Config{"gale.dialect": "jstorm", ActionNotifier.Name: "a.B", TopologyValidator.Name: "a.C"}, "a.C"},
	} {
		var got []string
		for _, p := range JavaPlugins(c.cfg) {
			got = append(got, p.Class)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v: got %q, want %q", c.cfg, got, c.want)
		}
	}
}
