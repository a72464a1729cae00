package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/conf"
)

// digestURI is the service and the host that ZooKeeper gives every DIGEST-MD5 server.
const digestURI = "zookeeper/zk-sasl-md5"

// A saslLogin is how a process logs in to ZooKeeper by SASL.
type saslLogin struct {
	cfg        conf.Config
	section    jaas.Section
	name, file string
	// implied means that only the key in storm.yaml names the file. Storm would not log in then, since ZooKeeper's Java
	// client reads only the system property.
	implied bool
}

// saslLoginOf returns nil if the process is not to log in by SASL.
func saslLoginOf(cfg conf.Config) (*saslLogin, error) {
	wanted, decided := conf.ZooKeeperSASL.Property(cfg)
	if decided && !wanted {
		return nil, nil
	}
	name, named := conf.ZooKeeperLoginSection.Property(cfg)
	scheme := conf.ZooKeeperAuthScheme.Get(cfg)
	required := named || scheme == "sasl" || conf.ZooKeeperSASL.Get(cfg)
	l := &saslLogin{cfg: cfg, name: cmp.Or(name, jaas.ZooKeeper)}
	if err := l.findSection(); err != nil {
		return nil, err
	}
	l.implied = l.implied && !required && !wanted
	switch {
	case l.section == nil && required:
		return nil, fmt.Errorf("a SASL login to ZooKeeper is asked for, so %s must name a JAAS file with the section %s", conf.LoginConfig.Name, l.name)
	case l.section == nil, l.implied && scheme != "":
		return nil, nil
	}
	return l, nil
}

// findSection looks in the file of the system property, or else in that of the key. A command then tries Nimbus's.
func (l *saslLogin) findSection() (err error) {
	read := func(file string) {
		// Java takes a URL, and a second equals sign.
		l.file = strings.TrimPrefix(strings.TrimPrefix(file, "="), "file:")
		l.section, err = jaas.FindIn(l.cfg, l.file, l.name)
	}
	if file, set := conf.SystemProperty(l.cfg, conf.LoginConfig.Name); set {
		read(file)
		return err
	}
	read(conf.LoginConfig.Get(l.cfg))
	nimbusFile, inherited := conf.InheritedProperty(l.cfg, conf.LoginConfig.Name)
	l.implied = !inherited
	if err != nil || l.section != nil || !inherited {
		return err
	}
	read(nimbusFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // This is another host or account than Nimbus's.
	}
	return err
}

func (l *saslLogin) String() string { return fmt.Sprintf("the section %s of %s", l.name, l.file) }

// user returns the name of a login by DIGEST-MD5, or "" for one by Kerberos.
func (l *saslLogin) user() string { return l.section["username"] }

// check fails if no login could succeed. It contacts no server.
func (l *saslLogin) check() error {
	var err error
	if l.user() == "" {
		err = kerberos.Check(l.section)
	} else if l.section["password"] == "" {
		err = errors.New("it has a username, and needs a password too")
	}
	if err != nil {
		return fmt.Errorf("cannot log in to ZooKeeper with %s: %w", l, err)
	}
	return nil
}

// steps returns the client's steps of a login at the server with this configured name and this address.
func (l *saslLogin) steps(ctx context.Context, host string, address net.IP) sasl.Client {
	if l.user() != "" {
		return sasl.DigestClient(sasl.Login{Name: l.user()}, l.section["password"], digestURI)
	}
	return kerberos.Client(ctx, l.section, l.serverPrincipal(ctx, host, address), "")
}

func (l *saslLogin) serverPrincipal(ctx context.Context, host string, address net.IP) string {
	principal, whole := conf.ZooKeeperPrincipal.Property(l.cfg)
	if !whole {
		if canonical, set := conf.ZooKeeperCanonicalize.Property(l.cfg); canonical || !set || net.ParseIP(host) != nil {
			host = cmp.Or(canonicalName(ctx, address), host)
		}
		service, _ := conf.ZooKeeperService.Property(l.cfg)
		principal = cmp.Or(service, "zookeeper") + "/" + strings.ToLower(strings.TrimSuffix(host, "."))
	}
	if realm, set := conf.ZooKeeperRealm.Property(l.cfg); set && !strings.Contains(principal, "@") {
		principal += "@" + realm
	}
	return principal
}

// canonicalName returns the name of an address, or "". As in Java, the name counts only if it leads back to the address.
func canonicalName(ctx context.Context, address net.IP) string {
	names, _ := net.DefaultResolver.LookupAddr(ctx, address.String())
	if len(names) == 0 {
		return ""
	}
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", names[0])
	if !slices.ContainsFunc(addresses, address.Equal) {
		return ""
	}
	return names[0]
}

// cure says what to check when a server refuses the login.
func (l *saslLogin) cure() string {
	if l.user() != "" {
		return fmt.Sprintf("the section Server of ZooKeeper's JAAS file must have user_%s with the same password", l.user())
	}
	return fmt.Sprintf("check that ZooKeeper has a current keytab, that its principal fits %s or %s, and that the clocks agree",
		conf.ZooKeeperService.Name, conf.ZooKeeperPrincipal.Name)
}

// keepRenewed renews a Kerberos ticket cache until ctx ends, so that a later connection can still log in.
func (l *saslLogin) keepRenewed(ctx context.Context, report func(error)) {
	kinit, _ := conf.ZooKeeperKinit.Property(l.cfg)
	kerberos.KeepRenewed(ctx, l.section, cmp.Or(kinit, "kinit"), report)
}
