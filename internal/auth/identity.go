package auth

import (
	"slices"
)

// An identity is a caller with its local name and its groups, which are looked up only when needed.
type identity struct {
	Caller
	user   string
	groups func() []string
}

func (p identity) isListed(users []string) bool {
	return p.user != "" && (slices.Contains(users, p.user) || slices.Contains(users, p.Principal))
}

func (p identity) isListedOrMember(users, groups []string) bool {
	return p.isListed(users) || p.user != "" && slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(p.groups(), group) })
}
