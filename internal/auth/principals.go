package auth

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// toLocal maps a principal to its local name, like Storm's IPrincipalToLocal. It returns "" if there is none.
type toLocal func(principal, commonName string) string

func kerberosToLocal(principal, _ string) string {
	return principal[:strings.IndexAny(principal+"@", "/@")]
}

func newToLocal(cfg conf.Config) (toLocal, error) {
	class := conf.PrincipalToLocal.Get(cfg)
	switch class {
	case "", "DefaultPrincipalToLocal":
		return nil, nil
	case "KerberosPrincipalToLocal":
		return kerberosToLocal, nil
	case "X509CertPrincipalToLocal", "X509CertOrKerberosPrincipalToLocal":
	default:
		return nil, unsupportedClass(conf.PrincipalToLocal, class)
	}
	pattern, err := regexp.Compile(conf.CertificateToLocal.Get(cfg))
	if err != nil || pattern.NumSubexp() == 0 {
		return nil, fmt.Errorf("%s needs %s, a pattern in RE2's syntax with a group such as (.*)", class, conf.CertificateToLocal.Name)
	}
	return func(principal, commonName string) string {
		if commonName == "" && class != "X509CertPrincipalToLocal" {
			return kerberosToLocal(principal, "")
		}
		for i, group := range pattern.FindStringSubmatch(commonName) {
			if i > 0 && group != "" {
				return group
			}
		}
		return ""
	}, nil
}

func unsupportedClass(key conf.Key[string], class string) error {
	return fmt.Errorf("%s is %s, which gale lacks; docs/security.md lists the classes that it has", key.Name, class)
}
