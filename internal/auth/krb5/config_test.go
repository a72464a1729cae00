package krb5

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
)

const hostsConfig = `# Snippets may be placed in this folder.
includedir conf.d/
includedir /absent/krb5.conf.d/

[logging]
 default = FILE:/var/log/krb5libs.log
[libdefaults]
 default_realm = "EXAMPLE.COM"   # a comment
 default_realm = SECOND.COM
 dns_lookup_kdc = off
 dns_canonicalize_hostname = fallback
 preferred_preauth_types = 17, 16
 ticket_lifetime = 10h 0m 0s
 clockskew = soon
 udp_preference_limit = 1
 default_ccache_name = KEYRING:persistent:%{uid}
 qualify_shortname =
 OTHER.COM = {
  default_realm = NESTED.COM
 }
[domain_realm]
[realms]
 EXAMPLE.COM =
 {
  kdc = kdc1.example.com
  auth_to_local = RULE:[2:$1@$0](.*@EXAMPLE\.COM{1})s/@.*//
  auth_to_local_names = {
   kdc = nobody
  }
  kdc = https://proxy.example.com/KdcProxy
  kdc* = tcp/[::1]
 }*
[domain_realm]
 .Example.com = EXAMPLE.COM
 hadoop.example.com = HADOOP.COM
`

func load(t *testing.T, files map[string]string) (*config.Config, error) {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return loadConfig([]string{filepath.Join(dir, "absent"), filepath.Join(dir, "krb5.conf")})
}

func TestAConfigurationIsReadAsHostsHaveIt(t *testing.T) {
	for _, text := range []string{hostsConfig, "\uFEFF" + strings.ReplaceAll(hostsConfig, "\n", "\r\n")} {
		c, err := load(t, map[string]string{
			"krb5.conf":              text,
			"conf.d/crypto-policies": "[libdefaults]\npermitted_enctypes = aes128-cts, DEFAULT -rc4 -des3 camellia -aes256-sha2",
			"conf.d/site.conf":       "[realms]\nEXAMPLE.COM = {\nkdc = kdc0.example.com:750\n}",
			"conf.d/site.rpmsave":    "[libdefaults]\ndefault_realm = OLD.COM",
		})
		if err != nil {
			t.Fatal(err)
		}
		d := c.LibDefaults
		got := fmt.Sprintln(d.DefaultRealm, d.DNSLookupKDC, d.TicketLifetime, d.Clockskew, d.UDPPreferenceLimit, d.DefaultTktEnctypeIDs, d.DefaultTGSEnctypeIDs)
		if want := fmt.Sprintln("EXAMPLE.COM", false, 10*time.Hour, 5*time.Minute, 1, "[17 18 19] [17 18 19]"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if len(c.Realms) != 1 || !slices.Equal(c.Realms[0].KDC, []string{"kdc0.example.com:750", "kdc1.example.com:88", "[::1]:88"}) {
			t.Errorf("the realms are %v", c.Realms)
		}
		for host, want := range map[string]string{"a.b.example.com": "EXAMPLE.COM", "hadoop.example.com": "HADOOP.COM", "a.hadoop.example.com": "HADOOP.COM", "example.com": ""} {
			if got := realmOf(c, host); got != want {
				t.Errorf("%s is in %q, not %q", host, got, want)
			}
		}
	}
}

func TestABadConfigurationIsRefusedWithoutQuotingIt(t *testing.T) {
	for why, text := range map[string]string{
		"none includes itself": "include krb5.conf",
		"no such file":         "include other",
		"line 2 of":            "[realms]\ns3cret",
		"line 3 of":            "[realms]\n\n}",
		"line 17 of":           "[realms]\n" + strings.Repeat("a = {\n", 20),
		"above the limit":      strings.Repeat("#", maxFileBytes+1),
	} {
		_, err := load(t, map[string]string{"krb5.conf": text})
		if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want %q, got %v", why, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(hostsConfig)
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) (p profile, err error) {
			err = p.parse("krb5.conf", text, func(string, bool) error { return nil })
			return p, err
		}
		p, err := read(text)
		other, otherErr := read(strings.ReplaceAll(text, "\n", "\r\n"))
		if (err == nil) != (otherErr == nil) || !slices.Equal(p.relations, other.relations) {
			t.Errorf("with CRLF it has %q, and not %q", other.relations, p.relations)
		}
		realmOf(p.config(), text)
	})
}
