package krb5

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

// LoadConfig reads the krb5.conf at path. If that is empty, it reads the files of KRB5_CONFIG, or else /etc/krb5.conf.
func LoadConfig(path string) (*config.Config, error) {
	if path != "" {
		return loadConfig([]string{path})
	}
	return loadConfig(filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")))
}

// loadConfig reads the krb5.conf files, and extracts the options that a client needs. It ignores all other options. A
// missing file is an error only if it is the only path.
func loadConfig(paths []string) (*config.Config, error) {
	var p profile
	for _, path := range paths {
		before := p.files
		err := p.read(path)
		missing := errors.Is(err, fs.ErrNotExist) && p.files == before+1
		if err != nil && (!missing || len(paths) == 1) {
			return nil, fmt.Errorf("cannot read krb5.conf: %w", err)
		}
	}
	return p.config(), nil
}

func (p *profile) option(name string) string { return cmp.Or(p.values("libdefaults", "", name)...) }

// parsed lets gokrb5 parse a single option. If the option is missing or gokrb5 cannot parse it, it keeps its default.
func (p *profile) parsed(name string) config.LibDefaults {
	c, err := config.NewFromString("[libdefaults]\n" + name + " = " + p.option(name))
	if err != nil {
		c = config.New()
	}
	return c.LibDefaults
}

func (p *profile) config() *config.Config {
	c := config.New()
	c.LibDefaults.Clockskew = p.parsed("clockskew").Clockskew
	c.LibDefaults.TicketLifetime = p.parsed("ticket_lifetime").TicketLifetime
	c.LibDefaults.UDPPreferenceLimit = p.parsed("udp_preference_limit").UDPPreferenceLimit
	c.LibDefaults.DefaultRealm = p.option("default_realm")
	useDNS := strings.ToLower(cmp.Or(p.option("dns_lookup_kdc"), p.option("dns_fallback")))
	c.LibDefaults.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, useDNS)
	permitted := cmp.Or(p.option("permitted_enctypes"), "DEFAULT")
	c.LibDefaults.DefaultTktEnctypeIDs = encryptionTypes(cmp.Or(p.option("default_tkt_enctypes"), permitted))
	c.LibDefaults.DefaultTGSEnctypeIDs = encryptionTypes(cmp.Or(p.option("default_tgs_enctypes"), permitted))

	kdcs := map[string][]string{}
	for _, r := range p.relations {
		switch name := strings.ToLower(r.name); {
		case r.section == "domain_realm":
			c.DomainRealm[name] = cmp.Or(c.DomainRealm[name], r.value)
		// gokrb5 cannot reach a KDC through a proxy's URL.
		case r.section == "realms" && name == "kdc" && !strings.Contains(r.value, "://"):
			for address := range strings.FieldsSeq(r.value) {
				kdcs[r.group] = append(kdcs[r.group], kdcAddress(address))
			}
		}
	}
	for realm, addresses := range kdcs {
		c.Realms = append(c.Realms, config.Realm{Realm: realm, KDC: addresses})
	}
	return c
}

// kdcAddress drops the protocol that Heimdal allows before a host, and adds the default port.
func kdcAddress(text string) string {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "tcp/"), "udp/")
	_, _, err := net.SplitHostPort(text)
	if err != nil {
		return net.JoinHostPort(strings.Trim(text, "[]"), "88")
	}
	return text
}

var (
	aesTypes = []int32{etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128}
	families = map[string][]int32{
		"aes": aesTypes, "des3": {etypeID.DES3_CBC_SHA1_KD}, "rc4": {etypeID.RC4_HMAC},
		"default": append(slices.Clone(aesTypes), etypeID.DES3_CBC_SHA1_KD, etypeID.RC4_HMAC),
	}
)

// IsAES reports whether a key has one of the types of AES. Older types sign GSSAPI's messages in another format, which
// gokrb5 does not implement.
func IsAES(key types.EncryptionKey) bool { return slices.Contains(aesTypes, key.KeyType) }

// encryptionTypes parses a list such as "DEFAULT -rc4". It leaves out the types that gokrb5 does not support.
func encryptionTypes(list string) (ids []int32) {
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(word, "+-")
		named := families[name]
		if id := etypeID.EtypeSupported(name); id != 0 {
			named = []int32{id}
		}
		for _, id := range named {
			if word[0] == '-' {
				ids = slices.DeleteFunc(ids, func(other int32) bool { return other == id })
			} else if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// realmOf returns the realm that [domain_realm] gives a host or its nearest domain, or "".
func realmOf(c *config.Config, host string) string {
	realm := c.DomainRealm[host]
	for realm == "" && host != "" {
		_, host, _ = strings.Cut(host, ".")
		realm = cmp.Or(c.DomainRealm["."+host], c.DomainRealm[host])
	}
	return realm
}
