package hdfs

import (
	"strings"
	"testing"

	"github.com/gale/gale/connector"
)

func TestErrorsInALoginAreRefused(t *testing.T) {
	for why, s := range map[string]Sink{
		"user is not set":          {},
		"remove user and password": {User: "gale", Kerberos: &connector.Kerberos{TicketCache: "cache"}},
		"exactly one of keytab":    {Kerberos: &connector.Kerberos{Principal: "gale"}},
	} {
		s.URLs = []string{"https://namenode:9871"}
		if err := s.validate(); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("want %q, got %v", why, err)
		}
	}
}
