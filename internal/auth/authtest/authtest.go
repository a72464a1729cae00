// Package authtest provides the users and configurations for tests that call each of a daemon's methods as each kind of
// user.
package authtest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
)

// SharedConf is the configuration of alice's topology, which carol may use and reader may read.
const SharedConf = `{"topology.groups": ["team"], "topology.readonly.users": ["reader"], "topology.submitter.user": "root", "db.password": "hush"}`

// Password returns the password of a test user.
func Password(user string) string { return "of " + user }

// Login writes a JAAS file that lists all test users, and returns a configuration that logs in as one of them.
func Login(t testing.TB, user string) conf.Config {
	text := fmt.Sprintf(`StormClient { M required username=%q password=%q; }; StormServer { M required`, user, Password(user))
	for name := range strings.FieldsSeq("admin alice bob carol reader host peer stranger proxy") {
		text += fmt.Sprintf(` user_%s=%q`, name, Password(name))
	}
	file := filepath.Join(t.TempDir(), "jaas.conf")
	if err := os.WriteFile(file, []byte(text+"; };"), 0o600); err != nil {
		t.Fatal(err)
	}
	return conf.Config{conf.LoginConfig.Name: file}
}

// Secured returns a daemon's configuration, in which host is a supervisor, peer is a Nimbus, and stranger has no
// permission.
func Secured(t testing.TB) conf.Config {
	return conf.Merge(Login(t, "admin"), conf.Config{
		"storm.thrift.transport": "a.DigestSaslTransportPlugin", "nimbus.authorizer": "SimpleACLAuthorizer",
		"nimbus.admins": "admin", "nimbus.supervisor.users": "host", "nimbus.daemon.users": "peer", "nimbus.groups": "staff",
		"storm.group.mapping.service": "a.FixedGroupsMapping", "storm.group.mapping.service.params": map[string]any{
			"storm.fixed.group.mapping": map[string]any{"alice": []string{"staff"}, "bob": []string{"staff"}, "carol": []string{"staff", "team"}, "reader": []string{"staff"}},
		},
	})
}

// ArgsFor returns arguments for a method. They name the given topology if the method is about one.
func ArgsFor(m thrift.Signature, name, id string) any {
	args := reflect.New(m.Args)
	first := args.Elem()
	for first.Kind() == reflect.Struct && first.NumField() > 0 {
		first = first.Field(0)
	}
	if first.Kind() == reflect.String {
		first.SetString(id)
		if r, _ := auth.RequestOf(m.Name, args.Interface()); r.Ref.Name != "" {
			first.SetString(name)
		}
	}
	return args.Interface()
}

// IsRefusal reports whether an error comes from an authorizer.
func IsRefusal(err error) bool {
	return err != nil && strings.Contains(err.Error(), "is not authorized")
}
