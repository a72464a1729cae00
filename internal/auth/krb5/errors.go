package krb5

import (
	"fmt"
	"strings"
)

const (
	unknownServer = "KDC_ERR_S_PRINCIPAL_UNKNOWN"
	wrongKey      = "the keytab or the password is wrong or out of date; replace it"
	noKDC         = "no KDC answers; check that one runs, and that krb5.conf has its address"
	skewedClock   = "the clocks of this host and of the KDC differ; set them by NTP"
)

// explanations are matched against the text of gokrb5's errors, which do not expose an error code. The first match
// wins.
var explanations = []struct{ words, explanation string }{
	{"KDC_ERR_C_PRINCIPAL_UNKNOWN", "the KDC does not know this principal; check its name and realm"},
	{unknownServer, "the KDC does not know the server; give its host as its principal has it, and check the name of its service, and [domain_realm] in krb5.conf"},
	{"KDC_ERR_CLIENT_REVOKED", "the account is locked or disabled; have it unlocked"},
	{"KDC_ERR_KEY_EXPIRED", "the password has expired; change it"},
	{"KDC_ERR_ETYPE_NOSUPP", "the KDC shares no encryption type with this client; give the principals keys of AES, and allow them in krb5.conf"},
	{"KRB_AP_ERR_SKEW", skewedClock},
	{"clock skew", skewedClock},
	{"KDC_ERR_PREAUTH_FAILED", wrongKey},
	{"KRB_AP_ERR_BAD_INTEGRITY", wrongKey},
	{"password/keytab incorrect", wrongKey},
	{"matching key not found", wrongKey},
	{"no KDCs defined", "krb5.conf names no KDC of the realm; add one under [realms]"},
	{"Networking_Error", noKDC},
}

// explain prefixes an error from the KDC with its likely cause and what to do about it.
func explain(err error) error {
	for _, e := range explanations {
		if strings.Contains(err.Error(), e.words) {
			return fmt.Errorf("%s (%w)", e.explanation, err)
		}
	}
	return err
}
