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
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

// CredentialStore stores topologies' credentials, the keys of their worker tokens, and their ZooKeeper logins.
type CredentialStore struct{ nodes nodes }

// Put stores a topology's credentials.
func (s *CredentialStore) Put(ctx context.Context, id string, credentials map[string]string) error {
	return s.nodes.put(ctx, credentialsRoot+"/"+id, storm.Credentials{Creds: credentials})
}

// GrantWorkerAccess opens a topology's nodes to the stock workers that log in to ZooKeeper with payload. It affects
// only the nodes that are created afterwards.
func (s *CredentialStore) GrantWorkerAccess(ctx context.Context, id, payload string) error {
	if err := s.nodes.Put(ctx, store.WorkerLoginsRoot+"/"+id, []byte(store.Digest(payload))); err != nil {
		return err
	}
	// Stock workers try to create these nodes if they are missing, and lack the right to.
	for _, path := range []string{
		backpressureRoot + "/" + id, stormsRoot, assignmentsRoot, supervisorsRoot, workerBeatsRoot, errorsRoot, blobsRoot, nimbusesRoot, logConfigsRoot,
	} {
		if err := s.nodes.Put(ctx, path, nil); err != nil {
			return err
		}
	}
	return nil
}

// CheckACLs returns the nodes whose ACL is wrong. See [store.CheckACLs].
func (s *CredentialStore) CheckACLs(ctx context.Context, fix bool) ([]string, error) {
	return store.CheckACLs(ctx, s.nodes.Store, fix)
}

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

// RenewTokens returns a topology's credentials with worker tokens that have at least half of their lifetime left.
// It stores the keys of the new tokens, but not the credentials.
func (s *CredentialStore) RenewTokens(ctx context.Context, id, owner string, credentials map[string]string, now time.Time, life time.Duration) (map[string]string, error) {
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
func (s *CredentialStore) replaceTokenKey(ctx context.Context, parent string, version int64, key tokenKey, now time.Time) error {
	var expired []string
	err := eachChild(ctx, s.nodes, parent, func(name string, old tokenKey) {
		if old.ExpiryMillis < now.UnixMilli() {
			expired = append(expired, parent+"/"+name)
		}
	})
	if err == nil {
		err = s.nodes.deleteAll(ctx, expired...)
	}
	if err != nil {
		return err
	}
	return s.nodes.put(ctx, fmt.Sprint(parent, "/", version), key)
}

// TokenPassword decodes the user name with which a worker logs in. It returns the password that the worker must
// know, and the claims in the name. Trust the claims only after the worker has proved that it knows the password.
func (s *CredentialStore) TokenPassword(ctx context.Context, service token.Service, name string, now time.Time) (password string, info token.Info, _ error) {
	encoded, err := base64.StdEncoding.DecodeString(name)
	if err != nil || token.Decode(encoded, &info) != nil || info.Topology == "" || strings.Contains(info.Topology, "/") {
		return "", info, errors.New("it is no token")
	}
	var key tokenKey
	if err := s.nodes.get(ctx, fmt.Sprint(tokenKeysPath(service, info.Topology), "/", info.KeyVersion), &key); err != nil {
		return "", info, err
	}
	if key.User != info.User || min(key.ExpiryMillis, info.ExpiryMillis) <= now.UnixMilli() {
		return "", info, errors.New("the token has expired")
	}
	return base64.StdEncoding.EncodeToString(key.sign(encoded)), info, nil
}
