// Package account lets a supervisor that is root run workers as their topologies' owners.
//
// The supervisor never trusts a directory that a worker can write to. It acts there only as that worker's account
// ([Account.Do]), so a symbolic link that the worker puts there gives it no access that it did not have.
package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// An Account is a user of this host. A nil *Account stands for the supervisor's own user, and its methods change
// no permissions or ids.
type Account struct {
	name, home string
	ids        syscall.Credential
}

// Lookup finds an account by name, and refuses one whose user id is below minUID. It runs getent and id, since a
// static binary sees only /etc/passwd, and not LDAP.
func Lookup(ctx context.Context, name string, minUID int) (*Account, error) {
	line, err := exec.CommandContext(ctx, "getent", "passwd", "--", name).Output()
	if _, unknown := errors.AsType[*exec.ExitError](err); err != nil && !unknown {
		return nil, err
	}
	// getent also accepts a numeric user id, so the name in its answer is checked.
	const nameAt, uidAt, gidAt, homeAt = 0, 2, 3, 5
	entry := strings.Split(string(line), ":")
	if len(entry) <= homeAt || entry[nameAt] != name || strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
		return nil, fmt.Errorf("this host has no account %.100q; make it, or submit as another user", name)
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", "--", name).Output()
	if err != nil {
		return nil, fmt.Errorf("the groups of %s: %w", name, err)
	}
	var ids []uint32
	for _, number := range append([]string{entry[uidAt], entry[gidAt]}, strings.Fields(string(groups))...) {
		id, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the ids of %s: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	if int(ids[0]) < minUID {
		return nil, fmt.Errorf("the account %s has the id %d, and workers need %d or more; submit as another user", name, ids[0], minUID)
	}
	return &Account{name, entry[homeAt], syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

// Credential returns the ids under which the account's processes run.
func (a *Account) Credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &a.ids
}

// Env returns the variables that would otherwise still name the supervisor's account.
func (a *Account) Env() []string {
	if a == nil {
		return nil
	}
	return []string{"HOME=" + a.home, "USER=" + a.name, "LOGNAME=" + a.name}
}

// GrantWrite creates directories, in parents that the supervisor owns, and makes the account their owner. The
// supervisor's group, and so its log viewer, can read what is written there.
func (a *Account) GrantWrite(dirs ...string) (err error) {
	for _, dir := range dirs {
		if a != nil && err == nil {
			err = errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, int(a.ids.Uid), os.Getegid()), os.Chmod(dir, 0o750|fs.ModeSetgid))
		}
	}
	return err
}

// GrantRead lets the account, and no other, read paths that the supervisor keeps owning. It is not recursive: what
// lies in a directory keeps its own mode.
func (a *Account) GrantRead(paths ...string) (err error) {
	for _, path := range paths {
		if a != nil && err == nil {
			err = a.grantRead(path)
		}
	}
	return err
}

// Do runs f with the account's file permissions. Goroutines that f starts do not have them.
func (a *Account) Do(f func() error) error {
	if a == nil {
		return f()
	}
	return a.do(f)
}
