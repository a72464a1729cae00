package flow

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"
)

// PanicError must be called while the panicking frames are on the stack.
func PanicError(recovered any) error { return fmt.Errorf("panic: %v\n\n%s", recovered, debug.Stack()) }

// TransientGracePeriod is how long a tuple must fail with transient errors before it can be poison.
// It cannot be for ever, since the tuple may itself name a host that does not exist.
const TransientGracePeriod = 10 * time.Minute

// InGracePeriod reports whether the error of a tuple that first failed at firstFailedAt says nothing against it yet.
func InGracePeriod(err error, firstFailedAt int64) bool {
	return IsTransient(err) && time.Duration(Now()-firstFailedAt) < TransientGracePeriod
}

// IsTransient reports whether an error tells of an outage.
func IsTransient(err error) bool {
	var temporary interface{ Temporary() bool }
	var timeout interface{ Timeout() bool }
	return errors.As(err, &temporary) && temporary.Temporary() || errors.As(err, &timeout) && timeout.Timeout() ||
		errors.As(err, new(*net.OpError)) || errors.Is(err, driver.ErrBadConn)
}
