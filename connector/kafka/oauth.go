package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// OAuth has the settings for SASL OAUTHBEARER. Set either Token, or TokenURL with ClientID and ClientSecret.
type OAuth struct {
	// Token refers to a token that another program renews. It is read for each new connection and each
	// reauthentication.
	Token connector.Secret `yaml:"token"`
	// TokenURL is the identity provider's endpoint. It issues tokens for ClientID and ClientSecret, by the
	// client-credentials flow.
	TokenURL     string           `yaml:"token_url"`
	ClientID     string           `yaml:"client_id"`
	ClientSecret connector.Secret `yaml:"client_secret"`
	// Scope lists the scopes to request, separated by spaces.
	Scope string `yaml:"scope"`
	// Parameters are additional parameters of the token request, such as audience.
	Parameters map[string]string `yaml:"parameters"`
	// TLS configures the connection to TokenURL. It does not apply to the brokers.
	TLS *connector.TLS `yaml:"tls"`
	// Extensions are SASL extensions that are sent with the token, such as Confluent Cloud's logicalCluster and
	// identityPoolId.
	Extensions map[string]string `yaml:"extensions"`
}

// These patterns are the syntax of extensions in RFC 7628, which the brokers enforce.
var extensionName, extensionValue = regexp.MustCompile(`^[A-Za-z]+$`), regexp.MustCompile(`^[ -~]+$`)

func (o *OAuth) validate() error {
	if o == nil {
		return nil
	}
	for name, value := range o.Extensions {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
			return fmt.Errorf("the extension %q of oauth needs a name of letters other than auth, and a value of printable ASCII", name)
		}
	}
	for _, name := range []string{"client_id", "client_secret", "scope"} {
		if _, given := o.Parameters[name]; given {
			return fmt.Errorf("set oauth.%s itself, and not among oauth.parameters", name)
		}
	}
	// The errors do not repeat the URL, which may hold a password.
	switch u, err := url.Parse(o.TokenURL); {
	case (o.Token == "") == (o.TokenURL == ""):
		return errors.New("oauth needs exactly one of token and token_url")
	case o.Token != "" && (o.ClientID != "" || o.ClientSecret != "" || o.Scope != "" || o.Parameters != nil || o.TLS != nil):
		return errors.New("oauth.client_id, client_secret, scope, parameters and tls are for a token_url; remove them, or the token")
	case o.Token != "":
		return nil
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil:
		return errors.New("oauth.token_url must be such as https://HOST/PATH, with no user or password")
	case u.Scheme == "http" && o.TLS != nil:
		return errors.New("oauth.tls needs a token_url that begins with https://")
	}
	return cmp.Or(connector.Required("oauth.client_id", o.ClientID != ""), connector.Required("oauth.client_secret", o.ClientSecret != ""))
}

func (o *OAuth) readToken(task *topology.Task) (string, error) {
	token, err := o.Token.Reveal(task)
	token = strings.TrimSpace(token)
	if err == nil && token == "" {
		err = fmt.Errorf("the token in %v is empty", o.Token)
	}
	return token, err
}

const (
	tokenTimeout = 10 * time.Second
	// assumedTokenLife applies if the provider does not say when its token expires.
	assumedTokenLife = time.Minute
)

// fetchToken requests a token from the provider. It follows no redirect, which would send the secret to another server.
func (o *OAuth) fetchToken(ctx context.Context, task *topology.Task) (token string, expires time.Time, _ error) {
	secret, secretErr := o.ClientSecret.Reveal(task)
	tlsConfig, tlsErr := o.TLS.Config(task)
	if err := cmp.Or(secretErr, tlsErr); err != nil {
		return "", expires, err
	}
	flow := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: strings.Fields(o.Scope), EndpointParams: url.Values{}}
	for name, value := range o.Parameters {
		flow.EndpointParams.Set(name, value)
	}
	issued, err := flow.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true},
		Timeout:       tokenTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	if refusal, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		return "", expires, o.explain(refusal, secret)
	} else if err != nil {
		return "", expires, fmt.Errorf("cannot get an OAuth token: %w; check that the provider runs, and oauth.token_url and oauth.tls", err)
	}
	if issued.Expiry.IsZero() {
		issued.Expiry = time.Now().Add(assumedTokenLife)
	}
	return issued.AccessToken, issued.Expiry, nil
}

// explain describes the provider's refusal. The response may repeat the request, so explain leaves out its body, and
// masks the secret in its description.
func (o *OAuth) explain(refusal *oauth2.RetrieveError, secret string) error {
	reason := refusal.ErrorCode + " " + refusal.ErrorDescription
	if secret != "" {
		reason = strings.NewReplacer(secret, "*****", url.QueryEscape(secret), "*****").Replace(reason)
	}
	advice := "check oauth.token_url, client_id, client_secret and scope"
	if refusal.Response.StatusCode >= http.StatusInternalServerError {
		advice = "check that the provider runs"
	}
	answer := strings.TrimSpace(fmt.Sprintf("%d %.300s", refusal.Response.StatusCode, reason))
	return fmt.Errorf("%s gives %s no OAuth token, and answers %s; %s", o.TokenURL, o.ClientID, answer, advice)
}
