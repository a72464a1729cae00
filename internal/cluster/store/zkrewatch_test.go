package store

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepliesWaitUntilTheWatchesAreSet(t *testing.T) {
	for op, want := range map[uint32]time.Duration{opSetWatches: time.Second, 4: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			go func() { _, _ = io.Copy(server, server) }()
			conn, began := newRewatchConn(client, time.Minute), time.Now()
			send := func(op uint32) { _, _ = conn.Write(binary.BigEndian.AppendUint32(make([]byte, 8), op)) }
			reply := func() time.Duration {
				_, _ = io.ReadFull(conn, make([]byte, 12))
				return time.Since(began)
			}
			send(0)
			handshake := reply()
			send(4)
			time.AfterFunc(time.Second, func() { send(op) })
			if first := reply(); handshake != 0 || first != want || reply() != want {
				t.Errorf("with the operation %d, the handshake took %v and the first reply %v", op, handshake, first)
			}
		})
	}
}
