package stormwire

import (
	"strings"
	"testing"
)

func TestACLs(t *testing.T) {
	acl, err := ParseACL("u:bob:rwa, OTHER::r--,eve:-w,ar")
	var written []string
	for _, entry := range acl {
		written = append(written, FormatACL(entry))
	}
	if got := strings.Join(written, " "); err != nil || got != "u:bob:rwa o::r-- u:eve:-w- o::r-a" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{"g:staff:r", "u:bob:x", "u:bob:r:w"} {
		if _, err := ParseACL(bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s: %v", bad, err)
		}
	}
}
