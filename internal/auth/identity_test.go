package auth

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/conf"
)

// Where Storm's class throws an exception for a principal, gale gives it no local name, and so no rights.
func TestPrincipalToLocal(t *testing.T) {
	certificate := func(name string) Caller { return Caller{Principal: "CN=" + name + ", O=Shop", CommonName: name} }
	for _, c := range []struct {
		class  string
		caller Caller
		want   string
	}{
		{"DefaultPrincipalToLocal", Caller{Principal: "alice/host@SHOP.ORG"}, "alice/host@SHOP.ORG"},
		{"KerberosPrincipalToLocal", Caller{Principal: "alice/host@SHOP.ORG"}, "alice"},
		{"KerberosPrincipalToLocal", Caller{Principal: "alice@SHOP.ORG"}, "alice"},
		{"KerberosPrincipalToLocal", Caller{Principal: "alice"}, "alice"},
		{"X509CertPrincipalToLocal", certificate("user.alice"), "alice"},
		{"X509CertPrincipalToLocal", certificate("billing.service"), "billing"},
		{"X509CertPrincipalToLocal", certificate("printer"), ""},
		{"X509CertPrincipalToLocal", Caller{Principal: "alice@SHOP.ORG"}, ""},
		{"X509CertOrKerberosPrincipalToLocal", certificate("user.alice"), "alice"},
		{"X509CertOrKerberosPrincipalToLocal", Caller{Principal: "alice@SHOP.ORG"}, "alice"},
	} {
		a := newAuthorizer(t, conf.NimbusAuthorizer, "", conf.Config{
			"storm.principal.tolocal":            authPackage + c.class,
			"x509.cert.principal.to.local.regex": `^user\.(\w+)|(\w+)\.service$`,
		})
		if got := a.User(c.caller); got != c.want {
			t.Errorf("%s maps %q to %q, want %q", c.class, c.caller.Principal, got, c.want)
		}
	}
}

func TestFixedGroupsMappingTakesListsAndSets(t *testing.T) {
	cfg, err := conf.ParseYAML("storm.yaml", strings.NewReader(`
storm.group.mapping.service.params:
  storm.fixed.group.mapping:
    alice: [staff, team]
    bob: !!set {staff, team}`))
	if err != nil {
		t.Fatal(err)
	}
	a := newAuthorizer(t, conf.NimbusAuthorizer, "", cfg)
	for user, want := range map[string][]string{"alice": {"staff", "team"}, "bob": {"staff", "team"}, "stranger": nil} {
		if got := slices.Sorted(slices.Values(a.Groups(t.Context(), user))); !slices.Equal(got, want) {
			t.Errorf("%s is in %q, want %q", user, got, want)
		}
	}
}

func TestShellBasedGroupsMappingRunsIDAndCachesItsAnswer(t *testing.T) {
	// This id knows alice, and user id 0. Both are in the groups that a variable lists.
	dir := t.TempDir()
	const script = "#!/bin/sh\ncase \"$*\" in '-Gn -- alice' | '-Gn -- 0') echo \"$TEST_GROUPS\" ;; *) exit 1 ;; esac\n"
	if err := os.WriteFile(filepath.Join(dir, "id"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	synctest.Test(t, func(t *testing.T) {
		a := newAuthorizer(t, conf.NimbusAuthorizer, "", conf.Config{"storm.group.mapping.service": authPackage + "ShellBasedGroupsMapping"})
		want := func(user string, groups ...string) {
			t.Helper()
			if got := a.Groups(t.Context(), user); !slices.Equal(got, groups) {
				t.Errorf("%s is in %q, want %q", user, got, groups)
			}
		}
		t.Setenv("TEST_GROUPS", "staff team")
		want("alice", "staff", "team")
		want("stranger")
		want("0")

		// Storm caches groups for 120 seconds by default. The clock is that of the synctest bubble.
		t.Setenv("TEST_GROUPS", "staff")
		time.Sleep(119 * time.Second)
		want("alice", "staff", "team")
		time.Sleep(2 * time.Second)
		want("alice", "staff")
	})
}
