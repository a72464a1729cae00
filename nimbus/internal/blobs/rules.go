package blobs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	maxKeySize    = maxFileName - len(dataPrefix)
	maxACLEntries = 256
	maxUserName   = 256
)

// AllAccess is every right on a blob.
const AllAccess = storm.MayRead | storm.MayWrite | storm.MayAdminister

// keyPattern is Storm's pattern, without the characters that ZooKeeper refuses.
var keyPattern = regexp.MustCompile(`^[\pL\pM\p{Nd}\p{Pc} .-]+$`)

// CheckKey fails if a user may not store a blob under this key.
func CheckKey(key string) error {
	if !keyPattern.MatchString(key) || key == "." || key == ".." || len(key) > maxKeySize ||
		strings.ContainsFunc(key, func(r rune) bool { return r >= 0xfff0 }) {
		return fmt.Errorf("%.300q is not a valid key: use up to %d bytes of letters, digits, spaces and . _ -", key, maxKeySize)
	}
	if IsTopologyKey(key) {
		return &storm.AuthorizationException{Msg: fmt.Sprintf(
			"keys such as %q belong to topologies: change one with a rebalance or a new submit, and remove it with a kill", key)}
	}
	return nil
}

// IsTopologyKey reports whether key has the form of a topology's jar, code, configuration or library.
func IsTopologyKey(key string) bool {
	return strings.HasSuffix(key, stormwire.JarKey("")) || strings.HasSuffix(key, stormwire.CodeKey("")) || strings.HasSuffix(key, stormwire.ConfKey("")) ||
		strings.Contains(key, "-lib-") && libraryKey.MatchString(key)
}

var libraryKey = regexp.MustCompile(`-\d+-\d{9,10}(-previous)?-lib-`)

// ownJarKey matches the keys that Storm's client gives the files of --jars. The keys of --artifacts have no UUID,
// and are shared between submits.
var ownJarKey = regexp.MustCompile(`^dep-.*-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.\w+)?$`)

// IsOwnJarKey reports whether key is that of a dependency that was uploaded for one submit.
func IsOwnJarKey(key string) bool {
	return strings.HasPrefix(key, "dep-") && ownJarKey.MatchString(key)
}

// OpenMeta returns the settings of a blob that everyone may use.
func OpenMeta() storm.SettableBlobMeta {
	return storm.SettableBlobMeta{ACL: []storm.AccessControl{{Type: storm.OtherAccess, Access: AllAccess}}}
}

// OwnMeta returns the settings of a blob that is for one user.
func OwnMeta(user string) storm.SettableBlobMeta {
	return storm.SettableBlobMeta{ACL: []storm.AccessControl{{Type: storm.UserAccess, Name: user, Access: AllAccess}}}
}

// NormalizeMeta checks a client's settings, and returns those to store. As in Storm, a client cannot lock itself
// out: a user keeps at least the rights in kept, and an anonymous client's blob is open to everyone.
func NormalizeMeta(key string, meta storm.SettableBlobMeta, user string, kept int32) (storm.SettableBlobMeta, error) {
	if len(meta.ACL) > maxACLEntries {
		return meta, fmt.Errorf("the ACL of %q has %d entries, and the limit is %d", key, len(meta.ACL), maxACLEntries)
	}
	var acl []storm.AccessControl
	var own int32
	for _, entry := range meta.ACL {
		switch {
		case entry.Type != storm.OtherAccess && entry.Type != storm.UserAccess || entry.Access&^AllAccess != 0 || len(entry.Name) > maxUserName:
			return meta, fmt.Errorf("the ACL of %q has an entry of type %d, access %d and name %.300q: want OTHER or USER, the bits 1, 2 and 4, and up to %d bytes",
				key, entry.Type, entry.Access, entry.Name, maxUserName)
		case entry.Name != "" && slices.ContainsFunc(acl, func(e storm.AccessControl) bool { return e.Name == entry.Name }):
			return meta, &storm.AuthorizationException{Msg: fmt.Sprintf("the ACL of %q names the user %q twice: give one entry", key, entry.Name)}
		case entry.Type == storm.UserAccess && (entry.Name == "" || entry.Name == user):
			own |= entry.Access
		case entry.Type == storm.OtherAccess && entry.Access != 0, entry.Type == storm.UserAccess:
			acl = append(acl, entry)
		}
	}
	if user != "" {
		acl = append(acl, storm.AccessControl{Type: storm.UserAccess, Name: user, Access: own | kept})
	} else if !slices.ContainsFunc(acl, func(e storm.AccessControl) bool { return e.Type == storm.OtherAccess && e.Access == AllAccess }) {
		acl = append(acl, OpenMeta().ACL...)
	}
	meta.ACL = acl
	return meta, nil
}
