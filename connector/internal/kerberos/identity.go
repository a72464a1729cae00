package kerberos

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/conf"
)

// hostPlaceholder in a principal stands for the worker's host name, as in Hadoop.
const hostPlaceholder = "_HOST"

// identity is the client's principal and its keys, as last read from the files.
type identity struct {
	*client.Client
	// cached is the ticket-granting ticket from a ticket cache. It is nil with a keytab or a password.
	cached *credentials.Credential
}

func (id identity) String() string {
	return id.Credentials.CName().PrincipalNameString() + "@" + id.Credentials.Realm()
}

func (l *Login) path(setting string) string {
	return connector.ResourcePath(l.task, strings.TrimPrefix(setting, "FILE:"))
}

// loadIdentity reads the files again on each call, so that a new keytab or a kinit takes effect.
func (l *Login) loadIdentity() (identity, error) {
	paths := filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if l.settings.Config != "" {
		paths = []string{l.path(l.settings.Config)}
	}
	krb5, err := loadConfig(paths)
	if err != nil {
		return identity{}, err
	}
	name, realm, err := l.principal(krb5)
	if err != nil {
		return identity{}, err
	}
	withoutFAST := client.DisablePAFXFAST(true) // Active Directory does not support FAST.
	switch {
	case l.settings.Keytab != "":
		keys, err := loadKeytab(l.path(l.settings.Keytab), name+"@"+realm, krb5)
		return identity{Client: client.NewWithKeytab(name, realm, keys, krb5, withoutFAST)}, err
	case l.settings.Password != "":
		password, err := l.settings.Password.Reveal(l.task)
		if err == nil && password == "" {
			err = fmt.Errorf("the password in %v is empty", l.settings.Password)
		}
		return identity{Client: client.NewWithPassword(name, realm, password, krb5, withoutFAST)}, err
	}
	id, err := loadTicketCache(l.path(l.settings.TicketCache), krb5)
	if err == nil && name != "" && id.String() != name+"@"+realm {
		err = fmt.Errorf("the ticket cache %s is of %s; run kinit for %s@%s, or change kerberos.principal", l.settings.TicketCache, id, name, realm)
	}
	return id, err
}

func (l *Login) principal(krb5 *config.Config) (name, realm string, _ error) {
	name, realm, _ = strings.Cut(l.settings.Principal, "@")
	realm = cmp.Or(realm, krb5.LibDefaults.DefaultRealm)
	if name != "" && realm == "" {
		return "", "", fmt.Errorf("krb5.conf has no default_realm; write the principal as %s@REALM", name)
	}
	if primary, perHost := strings.CutSuffix(name, "/"+hostPlaceholder); perHost {
		host, err := l.ownHost()
		return primary + "/" + strings.ToLower(host), realm, err
	}
	return name, realm, nil
}

// ownHost returns storm.local.hostname, unless that is unset or an IP address. Otherwise it returns the host's fully
// qualified name.
func (l *Login) ownHost() (string, error) {
	if name := conf.StormLocalHostname.Get(l.task.Conf()); name != "" && net.ParseIP(name) == nil {
		return name, nil
	}
	name, err := os.Hostname()
	if err != nil || strings.Contains(name, ".") {
		return name, err
	}
	full, _ := net.DefaultResolver.LookupCNAME(l.task.Context(), name) // If the lookup fails, the short name is used.
	return cmp.Or(strings.TrimSuffix(full, "."), name), nil
}

// canParse reports whether gokrb5 can parse a file. It discards the error, which may quote keys. It also recovers from
// panics, because gokrb5 does not check its indexes.
func canParse(unmarshal func([]byte) error, data []byte) (ok bool) {
	defer func() { _ = recover() }()
	return unmarshal(data) == nil
}

// loadKeytab returns the newest keys of a principal. It also moves their encryption types to the front of the list in
// krb5, because the KDC might otherwise choose a key that the keytab lacks.
func loadKeytab(path, principal string, krb5 *config.Config) (*keytab.Keytab, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; kerberos.keytab must be a file that the worker can read, on its host or among the topology's resources", err)
	}
	all, own := keytab.New(), keytab.New()
	if !canParse(all.Unmarshal, data) {
		return nil, fmt.Errorf("%s is no keytab; export one with kadmin's ktadd, or with ktpass", path)
	}
	var others []string
	var newest uint32
	var types []int32
	for _, entry := range all.Entries {
		switch name := entry.Principal.String(); {
		case name != principal:
			others = append(others, name)
		case entry.KVNO > newest:
			newest, own.Entries, types = entry.KVNO, nil, nil
			fallthrough
		case entry.KVNO == newest:
			own.Entries, types = append(own.Entries, entry), append(types, entry.Key.KeyType)
		}
	}
	if own.Entries == nil {
		return nil, fmt.Errorf("the keytab %s has no key of %s, only of %.300s; change kerberos.principal or the keytab", path, principal, fmt.Sprint(slices.Compact(others)))
	}
	// The other types stay in the list, because the session key may need one of them.
	var held, lacking []int32
	for _, id := range krb5.LibDefaults.DefaultTktEnctypeIDs {
		if slices.Contains(types, id) {
			held = append(held, id)
		} else {
			lacking = append(lacking, id)
		}
	}
	krb5.LibDefaults.DefaultTktEnctypeIDs = slices.Concat(held, lacking)
	if held == nil {
		return nil, fmt.Errorf("the keytab %s has no key of a type that both krb5.conf and gale allow; export one with keys of AES", path)
	}
	return own, nil
}

func loadTicketCache(path string, krb5 *config.Config) (identity, error) {
	data, err := readFile(path)
	cache := new(credentials.CCache)
	// Only cache versions 3 and 4 are accepted, because a keytab begins with the same bytes as the older versions.
	known := bytes.HasPrefix(data, []byte{5, 3}) || bytes.HasPrefix(data, []byte{5, 4})
	if err == nil && (!known || !canParse(cache.Unmarshal, data)) {
		err = errors.New("it is no ticket cache")
	}
	if err != nil {
		return identity{}, fmt.Errorf("cannot read %s: %w; run kinit -c FILE:%[1]s", path, err)
	}
	realm := cache.GetClientRealm()
	tgt, found := cache.GetEntry(tgsPrincipal(realm))
	if !found || time.Now().After(tgt.EndTime) {
		return identity{}, fmt.Errorf("the ticket in %s is missing or has expired; run kinit before each one ends, or use a keytab", path)
	}
	return identity{client.NewWithPassword(cache.GetClientPrincipalName().PrincipalNameString(), realm, "", krb5), tgt}, nil
}
