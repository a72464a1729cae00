package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
)

// rereadInterval is how often the ACL file is read again, as in Storm.
const rereadInterval = 5 * time.Second

type functionUsers struct {
	Clients    []string `json:"client.users"`
	Invocation string   `json:"invocation.user"`
}

// functionACL caches the ACL file of DRPCSimpleACLAuthorizer. If the file becomes unreadable, the last good content
// stays in force.
type functionACL struct {
	file string

	mu       sync.Mutex
	loadedAt time.Time
	entries  map[string]functionUsers
}

func newFunctionACL(cfg conf.Config) (*functionACL, error) {
	acl := &functionACL{file: conf.DRPCACLFile.Get(cfg)}
	if !filepath.IsAbs(acl.file) {
		acl.file = filepath.Join(cmp.Or(os.Getenv("STORM_CONF_DIR"), filepath.Join(os.Getenv("STORM_HOME"), "conf")), acl.file)
	}
	return acl, acl.load()
}

func (acl *functionACL) load() error {
	const key = "drpc.authorizer.acl"
	acl.loadedAt = time.Now()
	content, err := conf.ReadFile(acl.file)
	if err != nil {
		return fmt.Errorf("%s: %w", conf.DRPCACLFile.Name, err)
	}
	var entries map[string]functionUsers
	// A file is empty for a moment while it is rewritten. That must not open every function to everyone.
	if text, _ := json.Marshal(content[key]); json.Unmarshal(text, &entries) != nil || entries == nil {
		return fmt.Errorf("%s: %s must map each function to a list client.users and a name invocation.user", acl.file, key)
	}
	acl.entries = entries
	return nil
}

func (acl *functionACL) lookUp(function string) (functionUsers, bool) {
	acl.mu.Lock()
	defer acl.mu.Unlock()
	if time.Since(acl.loadedAt) >= rereadInterval {
		if err := acl.load(); err != nil {
			slog.Warn("keeping the earlier ACL of DRPC", "error", err)
		}
	}
	users, listed := acl.entries[function]
	return users, listed
}

// PermitFunction returns an error unless the caller in ctx may call a DRPC function or, if serve is set, take and
// answer its requests.
func (a Authorizer) PermitFunction(ctx context.Context, function string, serve bool) error {
	p := a.identify(ctx, CallerOf(ctx))
	// As in Storm, the whitelist holds principals. A local name would also admit its namesakes from other realms.
	permitted := a.class == "" || a.class == whitelist && p.Principal != "" && slices.Contains(conf.Whitelist.Get(a.cfg), p.Principal)
	if a.functions != nil {
		users, listed := a.functions.lookUp(function)
		if serve {
			users.Clients = []string{users.Invocation}
		}
		permitted = p.isListed(users.Clients) || !listed && !conf.DRPCACLStrict.Get(a.cfg)
	}
	if permitted {
		return a.permitImpersonation(ctx, p, Request{Method: "DRPC", Permission: ViewCluster}, nil)
	}
	verb := "call"
	if serve {
		verb = "serve"
	}
	return notAuthorized(p.Caller, "%s the function %.200q; see %s", verb, function, conf.DRPCAuthorizer.Name)
}
