package account

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// CheckSupported returns an error if this process cannot run workers as other users.
func CheckSupported() error {
	if os.Geteuid() != 0 {
		return errors.New("the supervisor must run as root")
	}
	return nil
}

// grantRead sets a POSIX access list, in the form of linux/posix_acl_xattr.h.
func (a *Account) grantRead(path string) error {
	type entry struct {
		Tag, Rights uint16
		ID          uint32
	}
	const version, nobody = 2, math.MaxUint32
	const owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
	list, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian,
		[]entry{{owner, 7, nobody}, {user, 5, a.ids.Uid}, {group, 0, nobody}, {mask, 5, nobody}, {others, 0, nobody}})
	if err == nil {
		err = unix.Setxattr(path, "system.posix_acl_access", list, 0)
	}
	if err != nil {
		return fmt.Errorf("cannot let %s read %s (its file system needs POSIX ACLs): %w", a.name, path, err)
	}
	return nil
}

// do runs f on a thread whose file system ids it has changed. The thread is never unlocked, so it ends with its
// goroutine and no other code runs under those ids.
func (a *Account) do(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		groups := make([]int, len(a.ids.Groups))
		for i, id := range a.ids.Groups {
			groups[i] = int(id)
		}
		err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(int(a.ids.Gid)), unix.Setfsuid(int(a.ids.Uid)))
		// setfsuid reports no failure, but a second call tells what holds.
		if now, _ := unix.SetfsuidRetUid(-1); err == nil && now != int(a.ids.Uid) {
			err = fmt.Errorf("cannot act as %s", a.name)
		}
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}
