package thriftauth

import (
	"context"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

const (
	// tokenCacheTime saves a read of the store for each login. A stock worker logs in every second.
	tokenCacheTime = time.Minute
	maxTokens      = 4096
)

// TokenVerifier checks workers' tokens for one service.
type TokenVerifier struct {
	keys      *cluster.CredentialStore
	service   token.Service
	forgeable bool

	mu    sync.Mutex
	cache map[string]cachedToken
	since time.Time
}

type cachedToken struct {
	token.Info
	password string
}

// NewTokenVerifier returns a verifier that reads the signing keys from keys.
func NewTokenVerifier(cfg conf.Config, keys *cluster.CredentialStore, service token.Service) *TokenVerifier {
	return &TokenVerifier{keys: keys, service: service, forgeable: !store.IsPrivate(cfg)}
}

// lookUp returns the password of a token, and the caller to assume if the client proves that it knows that password.
func (t *TokenVerifier) lookUp(ctx context.Context, name string) (password string, _ auth.Caller, valid bool) {
	t.mu.Lock()
	if time.Since(t.since) > tokenCacheTime || len(t.cache) >= maxTokens {
		t.cache, t.since = map[string]cachedToken{}, time.Now()
	}
	k, valid := t.cache[name]
	t.mu.Unlock()
	if !valid {
		var err error
		k.password, k.Info, err = t.keys.TokenPassword(ctx, t.service, name, time.Now())
		if err != nil {
			return "", auth.Caller{}, false
		}
		t.mu.Lock()
		t.cache[name] = k
		t.mu.Unlock()
	}
	return k.password, auth.Caller{Principal: k.User, Topology: k.Topology, ForgeableToken: t.forgeable}, true
}

// TokensRequired reports whether any service of the cluster requires workers to log in, so that Nimbus must issue
// tokens.
func TokensRequired(cfg conf.Config) bool {
	for _, key := range []conf.Key[string]{conf.NimbusTransport, conf.SupervisorTransport, conf.DRPCInvocationsTransport} {
		if conf.TransportOf(cfg, key) != conf.SimpleTransport {
			return true
		}
	}
	return conf.NimbusTLSPort.Get(cfg) > 0
}
