package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
)

// groupsOf returns a user's groups, like Storm's IGroupMappingServiceProvider. An unknown user has none.
type groupsOf func(ctx context.Context, user string) []string

func newGroups(cfg conf.Config) (groupsOf, error) {
	switch class := conf.GroupMapping.Get(cfg); class {
	case "", "ShellBasedGroupsMapping":
		return (&systemGroups{ttl: conf.GroupCacheSecs.Duration(cfg)}).of, nil
	case "FixedGroupsMapping":
	default:
		return nil, unsupportedClass(conf.GroupMapping, class)
	}
	const entry = "storm.fixed.group.mapping"
	// A user's groups may be a list or a YAML set, which is read as a map.
	var fixed map[string]json.RawMessage
	text, _ := json.Marshal(conf.GroupMappingParams.Get(cfg)[entry])
	err, groups := json.Unmarshal(text, &fixed), map[string][]string{}
	for user, raw := range fixed {
		var list []string
		var set map[string]any
		if json.Unmarshal(raw, &list) != nil && err == nil {
			err = json.Unmarshal(raw, &set)
		}
		for group := range set {
			list = append(list, group)
		}
		groups[user] = list
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s must map each user to a list of groups", conf.GroupMappingParams.Name, entry)
	}
	return func(_ context.Context, user string) []string { return groups[user] }, nil
}

const (
	maxCachedUsers = 10_000
	groupsTimeout  = 10 * time.Second
)

// systemGroups runs the program id, as Storm does, and caches its answers. A static binary could read only /etc/group
// itself, and would miss the groups in LDAP.
type systemGroups struct {
	ttl time.Duration

	mu    sync.Mutex
	cache map[string][]string
	since time.Time
}

func (s *systemGroups) of(ctx context.Context, user string) []string {
	s.mu.Lock()
	if s.cache == nil || time.Since(s.since) >= s.ttl || len(s.cache) >= maxCachedUsers {
		s.cache, s.since = map[string][]string{}, time.Now()
	}
	groups, cached := s.cache[user]
	s.mu.Unlock()
	// A numeric name has no groups, because id would take it for a user id.
	if cached || strings.Trim(user, "+ 0123456789") == "" {
		return groups
	}
	ctx, cancel := context.WithTimeout(ctx, groupsTimeout)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "id", "-Gn", "--", user).Output()
	groups = strings.Fields(string(out))
	if ctx.Err() == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cache[user] = groups
	}
	return groups
}
