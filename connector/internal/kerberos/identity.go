package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/auth/krb5"
	"github.com/gale/gale/internal/conf"
)

// hostPlaceholder in a principal stands for the worker's host name, as in Hadoop.
const hostPlaceholder = "_HOST"

func (l *Login) path(setting string) string {
	return connector.ResourcePath(l.task, strings.TrimPrefix(setting, "FILE:"))
}

// loadIdentity reads the files again on each call, so that a new keytab or a kinit takes effect.
func (l *Login) loadIdentity() (krb5.Identity, error) {
	var path string
	if l.settings.Config != "" {
		path = l.path(l.settings.Config)
	}
	settings, err := krb5.LoadConfig(path)
	if err != nil {
		return krb5.Identity{}, fmt.Errorf("%w; mend it, or name another in kerberos.config", err)
	}
	name, realm, err := l.principal(settings)
	if err != nil {
		return krb5.Identity{}, err
	}
	switch {
	case l.settings.Keytab != "":
		id, err := krb5.FromKeytab(settings, name, realm, l.path(l.settings.Keytab))
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			err = fmt.Errorf("%w; kerberos.keytab must be a file that the worker can read, on its host or among the topology's resources", err)
		}
		return id, err
	case l.settings.Password != "":
		password, err := l.settings.Password.Reveal(l.task)
		if err == nil && password == "" {
			err = fmt.Errorf("the password in %v is empty", l.settings.Password)
		}
		return krb5.FromPassword(settings, name, realm, password), err
	}
	id, err := krb5.FromTicketCache(settings, l.path(l.settings.TicketCache))
	if err == nil && name != "" && id.String() != name+"@"+realm {
		err = fmt.Errorf("the ticket cache %s is of %s; run kinit for %s@%s, or change kerberos.principal", l.settings.TicketCache, id, name, realm)
	}
	return id, err
}

func (l *Login) principal(settings *config.Config) (name, realm string, _ error) {
	name, realm, _ = strings.Cut(l.settings.Principal, "@")
	realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm)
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
