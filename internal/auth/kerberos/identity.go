package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/krb5"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
)

func isOn(login jaas.Section, option string) bool { return strings.EqualFold(login[option], "true") }

func keytabPath(option string) string {
	return strings.TrimPrefix(cmp.Or(option, "/etc/krb5.keytab"), "file:")
}

func ticketCachePath(login jaas.Section) string {
	return strings.TrimPrefix(cmp.Or(login["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
}

// identityOf reads the files that the options of Java's Krb5LoginModule name. If they allow both a keytab and a ticket
// cache, it takes the one that can be used.
func identityOf(login jaas.Section) (krb5.Identity, error) {
	settings, err := krb5.LoadConfig(login[conf.Krb5Conf.Name])
	if err != nil {
		return krb5.Identity{}, fmt.Errorf("%w; mend it, or name another in KRB5_CONFIG or %s", err, conf.Krb5Conf.Name)
	}
	name, realm, _ := strings.Cut(login["principal"], "@")
	realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm)
	var keytabErr error
	switch {
	case isOn(login, "useKeyTab") && name == "":
		keytabErr = errors.New("a JAAS section with useKeyTab needs a principal")
	case isOn(login, "useKeyTab"):
		id, err := krb5.FromKeytab(settings, name, realm, keytabPath(login["keyTab"]))
		if err == nil {
			return id, nil
		}
		keytabErr = fmt.Errorf("cannot use the keyTab of the JAAS section: %w", err)
	}
	if !isOn(login, "useTicketCache") {
		return krb5.Identity{}, cmp.Or(keytabErr, errors.New("a JAAS section for Kerberos needs useKeyTab=true or useTicketCache=true"))
	}
	id, err := krb5.FromTicketCache(settings, ticketCachePath(login))
	if err == nil && name != "" && id.String() != name+"@"+realm {
		err = fmt.Errorf("the ticket cache %s is of %s; run kinit for %s@%s, which the JAAS section names", ticketCachePath(login), id, name, realm)
	}
	if err != nil {
		return id, errors.Join(keytabErr, err)
	}
	return id, nil
}

// renewalRetry paces the attempts after a failed renewal. Its maximum is also how often a new ticket cache is noticed.
var renewalRetry = backoff.Exponential{Min: time.Second, Max: time.Minute}

// KeepRenewed renews the ticket in a section's ticket cache until ctx ends. Like ZooKeeper's own client it runs kinit
// -R, so that the file stays valid for the next start too. A keytab needs no renewal, since each login starts afresh.
func KeepRenewed(ctx context.Context, login jaas.Section, kinit string, report func(error)) {
	for failures := 0; isOn(login, "useTicketCache") && ctx.Err() == nil; {
		id, _ := identityOf(login) // The next login reports what is wrong with the files.
		due, renewable := id.RenewalTime()
		if !renewable {
			backoff.Sleep(ctx, renewalRetry.Max)
			continue
		}
		if wait := time.Until(due); wait > 0 {
			backoff.Sleep(ctx, min(wait, renewalRetry.Max))
			continue
		}
		failures++
		if err := renew(ctx, login, kinit); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			report(err)
		}
		renewalRetry.Wait(ctx, failures)
	}
}

func renew(ctx context.Context, login jaas.Section, kinit string) error {
	ctx, cancel := context.WithTimeout(ctx, renewalRetry.Max)
	defer cancel()
	cmd := exec.CommandContext(ctx, kinit, "-R", "-c", "FILE:"+ticketCachePath(login))
	if path := login[conf.Krb5Conf.Name]; path != "" {
		cmd.Env = append(os.Environ(), "KRB5_CONFIG="+path)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.300s", cmd, err, strings.TrimSpace(string(out)))
	}
	return nil
}
