package kafka

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gale/gale/connector"
)

func TestErrorsInALoginAreRefused(t *testing.T) {
	keytab, token := &connector.Kerberos{Principal: "gale/_HOST@A.COM", Keytab: "k"}, &OAuth{Token: "env:T"}
	for reason, c := range map[string]Cluster{
		"mechanism must be":            {Mechanism: "NTLM"},
		"needs the setting kerberos":   {Mechanism: "gssapi", User: "gale"},
		"needs the setting oauth":      {Mechanism: "PLAIN", OAuth: token},
		"only one of kerberos":         {Kerberos: keytab, OAuth: token},
		"and user with password":       {Kerberos: keytab, Password: "env:P"},
		"exactly one of keytab":        {Kerberos: &connector.Kerberos{Principal: "gale", Keytab: "k", Password: "env:P"}},
		"password and ticket_cache":    {Kerberos: &connector.Kerberos{Principal: "gale"}},
		"principal is not set":         {Kerberos: &connector.Kerberos{Keytab: "k"}},
		"principal must be":            {Kerberos: &connector.Kerberos{Principal: "gale@", Keytab: "k"}},
		"service must be":              {Kerberos: &connector.Kerberos{TicketCache: "c", Service: "kafka/_HOST"}},
		"must be a file":               {Kerberos: &connector.Kerberos{TicketCache: "KEYRING:persistent:0"}},
		"one of token and token_url":   {OAuth: &OAuth{}},
		"are for a token_url":          {OAuth: &OAuth{Token: "env:T", Scope: "a"}},
		"with no user or password":     {OAuth: &OAuth{TokenURL: "https://a:s3cret@b"}},
		"begins with https":            {OAuth: &OAuth{TokenURL: "http://b", TLS: &connector.TLS{}}},
		"client_secret is not set":     {OAuth: &OAuth{TokenURL: "https://b", ClientID: "a"}},
		"set oauth.client_secret":      {OAuth: &OAuth{TokenURL: "https://b", Parameters: map[string]string{"client_secret": "s3cret"}}},
		`extension "pool_id" of oauth`: {OAuth: &OAuth{Token: "env:T", Extensions: map[string]string{"pool_id": "a"}}},
	} {
		c.Brokers = []string{"kafka:9092"}
		if err := c.validate(); err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want %q, got %v", reason, err)
		}
	}
	for _, c := range []Cluster{{}, {Kerberos: keytab, Mechanism: "gssapi"}, {OAuth: token, Mechanism: "OAUTHBEARER"}} {
		if err := c.validateLogin(); err != nil {
			t.Error(err)
		}
	}
}

func TestExtensionsGoWithTheToken(t *testing.T) {
	c := Cluster{OAuth: &OAuth{Token: "text:abc \n", Extensions: map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}}}
	_, first, err := c.newLogin(nil).Authenticate(t.Context(), "kafka:9092")
	if want := "n,,\x01auth=Bearer abc\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01"; err != nil || string(first) != want {
		t.Errorf("got %q and %v, want %q", first, err, want)
	}
}

func TestAClientSecretFollowsNoRedirect(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request has reached another server") }))
	defer other.Close()
	provider := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer provider.Close()
	o := OAuth{TokenURL: provider.URL, ClientID: "gale", ClientSecret: "text:s3cret"}
	if _, _, err := o.fetchToken(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "answers 307; check oauth.token_url") {
		t.Error(err)
	}
}
