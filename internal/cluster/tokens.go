package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster/stormwire"
)

const secretKeysRoot = "/secretkeys"

var tokenServices = []token.Service{token.Nimbus, token.DRPC, token.Supervisor}

// tokenKey is Storm's PrivateWorkerKey.
type tokenKey struct {
	Key          []byte `thrift:"1,required"`
	User         string `thrift:"2,required"`
	ExpiryMillis int64  `thrift:"3,required"`
}

func (k tokenKey) sign(info []byte) []byte {
	mac := hmac.New(sha256.New, k.Key)
	mac.Write(info)
	return mac.Sum(nil)
}

func tokenKeysPath(service token.Service, topologyID string) string {
	return fmt.Sprint(secretKeysRoot, "/", service, "/", topologyID)
}

// RenewTokens returns a topology's credentials with worker tokens that have at least half of their life before them.
// It stores the keys of new ones, but not the credentials.
func (s *State) RenewTokens(ctx context.Context, id, owner string, credentials map[string]string, now time.Time, life time.Duration) (map[string]string, error) {
	renewed := maps.Collect(maps.All(credentials))
	for _, service := range tokenServices {
		var info token.Info
		if old, found := token.Find(credentials, service); found && token.Decode(old.Info, &info) == nil &&
			info.Topology == id && time.UnixMilli(info.ExpiryMillis).Sub(now) > life/2 {
			continue
		}
		info = token.Info{User: owner, Topology: id, KeyVersion: now.UnixMilli(), ExpiryMillis: now.Add(life).UnixMilli()}
		key := tokenKey{make([]byte, sha256.Size), owner, info.ExpiryMillis}
		rand.Read(key.Key)
		encoded, infoErr := stormwire.Encode(info)
		stored, err := stormwire.Encode(token.Token{Service: service, Info: encoded, Signature: key.sign(encoded)})
		if err = errors.Join(infoErr, err); err == nil {
			err = s.replaceTokenKey(ctx, tokenKeysPath(service, id), info.KeyVersion, key, now)
		}
		if err != nil {
			return nil, err
		}
		renewed[service.Key()] = base64.StdEncoding.EncodeToString(stored)
	}
	return renewed, nil
}

// replaceTokenKey keeps the earlier keys until they expire, since workers learn of new tokens late.
func (s *State) replaceTokenKey(ctx context.Context, parent string, version int64, key tokenKey, now time.Time) error {
	var expired []string
	err := eachChild(ctx, s, parent, func(name string, old tokenKey) {
		if old.ExpiryMillis < now.UnixMilli() {
			expired = append(expired, parent+"/"+name)
		}
	})
	if err == nil {
		err = s.deleteAll(ctx, expired...)
	}
	if err != nil {
		return err
	}
	return s.put(ctx, fmt.Sprint(parent, "/", version), key)
}

// TokenPassword takes the name under which a worker logs in. It returns the password
// that the worker must know, and what the name says: that is true only if it does.
func (s *State) TokenPassword(ctx context.Context, service token.Service, name string, now time.Time) (password string, info token.Info, _ error) {
	encoded, err := base64.StdEncoding.DecodeString(name)
	if err != nil || token.Decode(encoded, &info) != nil || info.Topology == "" || strings.Contains(info.Topology, "/") {
		return "", info, errors.New("it is no token")
	}
	var key tokenKey
	if err := s.get(ctx, fmt.Sprint(tokenKeysPath(service, info.Topology), "/", info.KeyVersion), &key); err != nil {
		return "", info, err
	}
	if key.User != info.User || min(key.ExpiryMillis, info.ExpiryMillis) <= now.UnixMilli() {
		return "", info, errors.New("the token has expired")
	}
	return base64.StdEncoding.EncodeToString(key.sign(encoded)), info, nil
}
