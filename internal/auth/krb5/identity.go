// Package krb5 obtains Kerberos tickets for the daemons and the connectors. Start with [Identity], which reads a keytab
// or a ticket cache. ticket.go talks to the KDC, and profile.go and config.go read krb5.conf.
package krb5

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Identity is a client's principal and its keys, as they were read from the files.
type Identity struct {
	client *client.Client
	// cached is the ticket-granting ticket from a ticket cache. It is nil with a keytab or a password.
	cached *credentials.Credential
}

// Name returns the principal without its realm.
func (id Identity) Name() types.PrincipalName { return id.client.Credentials.CName() }

// Realm returns the principal's realm.
func (id Identity) Realm() string { return id.client.Credentials.Realm() }

func (id Identity) String() string { return id.Name().PrincipalNameString() + "@" + id.Realm() }

// withoutFAST is for Active Directory, which does not support FAST.
var withoutFAST = client.DisablePAFXFAST(true)

// FromKeytab returns an identity whose keys are in a keytab.
func FromKeytab(krb5 *config.Config, name, realm, path string) (Identity, error) {
	keys, err := loadKeytab(path, name+"@"+realm, krb5)
	return Identity{client: client.NewWithKeytab(name, realm, keys, krb5, withoutFAST)}, err
}

// FromPassword returns an identity that logs in with a password.
func FromPassword(krb5 *config.Config, name, realm, password string) Identity {
	return Identity{client: client.NewWithPassword(name, realm, password, krb5, withoutFAST)}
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
		return nil, err
	}
	all, own := keytab.New(), keytab.New()
	if !canParse(all.Unmarshal, data) {
		return nil, fmt.Errorf("%s is no keytab; export one with kadmin's ktadd, or with ktpass", path)
	}
	var others []string
	var newest uint32
	var keyTypes []int32
	for _, entry := range all.Entries {
		switch name := entry.Principal.String(); {
		case name != principal:
			others = append(others, name)
		case entry.KVNO > newest:
			newest, own.Entries, keyTypes = entry.KVNO, nil, nil
			fallthrough
		case entry.KVNO == newest:
			own.Entries, keyTypes = append(own.Entries, entry), append(keyTypes, entry.Key.KeyType)
		}
	}
	if own.Entries == nil {
		return nil, fmt.Errorf("the keytab %s has no key of %s, only of %.300s; change the principal or the keytab", path, principal, fmt.Sprint(slices.Compact(others)))
	}
	// The other types stay in the list, because the session key may need one of them.
	var held, lacking []int32
	for _, id := range krb5.LibDefaults.DefaultTktEnctypeIDs {
		if slices.Contains(keyTypes, id) {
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

// FromTicketCache returns the identity whose ticket-granting ticket is in a file, as kinit writes it.
func FromTicketCache(krb5 *config.Config, path string) (Identity, error) {
	data, err := readFile(path)
	cache := new(credentials.CCache)
	// Only cache versions 3 and 4 are accepted, because a keytab begins with the same bytes as the older versions.
	known := bytes.HasPrefix(data, []byte{5, 3}) || bytes.HasPrefix(data, []byte{5, 4})
	if err == nil && (!known || !canParse(cache.Unmarshal, data)) {
		err = errors.New("it is no ticket cache")
	}
	if err != nil {
		return Identity{}, fmt.Errorf("cannot read %s: %w; run kinit -c FILE:%[1]s", path, err)
	}
	realm := cache.GetClientRealm()
	tgt, found := cache.GetEntry(tgsPrincipal(realm))
	if !found || time.Now().After(tgt.EndTime) {
		return Identity{}, fmt.Errorf("the ticket in %s is missing or has expired; run kinit before each one ends, or use a keytab", path)
	}
	return Identity{client.NewWithPassword(cache.GetClientPrincipalName().PrincipalNameString(), realm, "", krb5), tgt}, nil
}

// RenewalTime returns when half of the lifetime of a ticket cache's ticket has passed. It returns false if there is no
// such ticket, or a renewal could not extend it.
func (id Identity) RenewalTime() (time.Time, bool) {
	if id.cached == nil || !id.cached.RenewTill.After(id.cached.EndTime) {
		return time.Time{}, false
	}
	start := id.cached.StartTime
	if start.Before(id.cached.AuthTime) {
		start = id.cached.AuthTime
	}
	return start.Add(id.cached.EndTime.Sub(start) / 2), true
}
