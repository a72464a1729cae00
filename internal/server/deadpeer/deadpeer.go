// Package deadpeer makes TCP connections that end soon after the host at their other end has vanished, as a container's
// does when it restarts with a new address. Such a host sends no reset, and Linux would go on trying for 15 minutes.
package deadpeer

import (
	"net"
	"time"
)

// Timeout ends a connection, or a dial, whose packets get no answer. TCP doubles its pause between tries, so a network
// that has come back would otherwise lie unused for as long as it was away.
const Timeout = 10 * time.Second

// keepAlive finds a peer that vanished while nothing was being sent.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}

// Dialer returns a dialer of such connections. Each dial resolves its host's name again.
func Dialer() *net.Dialer {
	return &net.Dialer{KeepAliveConfig: keepAlive, Control: limitUnacked}
}

// ListenConfig returns the settings of a listener that accepts such connections.
func ListenConfig() *net.ListenConfig {
	// Accepted connections inherit the limit. It is an option of plain TCP, and Go would listen with multipath.
	config := &net.ListenConfig{KeepAliveConfig: keepAlive, Control: limitUnacked}
	config.SetMultipathTCP(false)
	return config
}
