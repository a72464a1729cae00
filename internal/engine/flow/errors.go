package flow

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"
)

// PanicError turns a recovered panic into an error with the stack. Call it while the panicking frames are still on
// the stack.
func PanicError(recovered any) error { return fmt.Errorf("panic: %v\n\n%s", recovered, debug.Stack()) }

// TransientGracePeriod is how long a tuple may fail with transient errors before it can count as poison. The
// period must end, since the tuple itself may be the cause: it may name a host that does not exist.
const TransientGracePeriod = 10 * time.Minute

// InGracePeriod reports whether err is transient, and its tuple first failed less than TransientGracePeriod ago.
func InGracePeriod(err error, firstFailedAt int64) bool {
	return IsTransient(err) && time.Duration(Now()-firstFailedAt) < TransientGracePeriod
}

// IsTransient reports whether an error tells of an outage, such as a time-out or a broken connection, and not of a
// bad tuple.
func IsTransient(err error) bool {
	var temporary interface{ Temporary() bool }
	var timeout interface{ Timeout() bool }
	return errors.As(err, &temporary) && temporary.Temporary() || errors.As(err, &timeout) && timeout.Timeout() ||
		errors.As(err, new(*net.OpError)) || errors.Is(err, driver.ErrBadConn)
}
