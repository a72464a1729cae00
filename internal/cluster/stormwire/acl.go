package stormwire

import (
	"fmt"
	"strings"

	"github.com/gale/gale/internal/thrift/storm"
)

// accessLetters are in the order of the bits.
const accessLetters = "rwa"

// ParseACL reads a comma-separated list of entries as Storm's CLI does:
// TYPE:NAME:ACCESS, or NAME:ACCESS for a user, or ACCESS for all others.
func ParseACL(text string) ([]storm.AccessControl, error) {
	var acl []storm.AccessControl
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		entry, ok := parseAccessControl(strings.TrimSpace(item))
		if !ok {
			return nil, fmt.Errorf("%q is no entry of an ACL: write u:NAME:rwa for a user or o::rwa for all others, with - for a right that is withheld", item)
		}
		acl = append(acl, entry)
	}
	return acl, nil
}

func parseAccessControl(text string) (entry storm.AccessControl, ok bool) {
	parts := strings.Split(text, ":")
	switch len(parts) {
	case 1:
		parts = []string{"o", "", parts[0]}
	case 2:
		parts = []string{"u", parts[0], parts[1]}
	}
	switch strings.ToLower(parts[0]) {
	case "o", "other":
		entry.Type = storm.OtherAccess
	case "u", "user":
		entry.Type = storm.UserAccess
	}
	entry.Name = parts[1]
	for _, letter := range strings.ReplaceAll(parts[2], "-", "") {
		bit := strings.IndexRune(accessLetters, letter)
		if bit < 0 {
			return entry, false
		}
		entry.Access |= 1 << bit
	}
	return entry, entry.Type != 0 && len(parts) == 3
}

// FormatACL writes one entry as Storm's CLI does, such as u:bob:rw-.
func FormatACL(entry storm.AccessControl) string {
	kind, access := "u", []byte(accessLetters)
	if entry.Type == storm.OtherAccess {
		kind = "o"
	}
	for bit := range access {
		if entry.Access&(1<<bit) == 0 {
			access[bit] = '-'
		}
	}
	return kind + ":" + entry.Name + ":" + string(access)
}
