package transport

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
)

// versions are those of the frames that this build speaks. During a rolling update, its peers may be of another release.
var versions = model.Versions{Min: 1, Max: 1}

// A frame is a 4-byte length and that many bytes. After any authentication, a connection begins with a
// handshakeRequest and a handshakeResponse, in JSON. Then data frames go one way, and receipts the other:
//
//	data     number:8 length:4 message batch...
//	receipt  confirmed:8 (from:4 to:4 tuples:4 bytes:4)...
//
// The message is that of Transport.SendMessage, and is mostly empty. A receipt returns credit, and in sync mode
// confirms a frame.
const (
	maxRequestBytes = 4 << 10
	// maxFrame has room for the largest tuple, with a million anchors.
	maxFrame = 2 * flow.MaxTupleBytes
	// frameTarget is the size at which a frame takes no more batches.
	frameTarget = 128 << 10

	handshakeTimeout = 5 * time.Second
	// silenceTimeout bounds a write, and the wait for a confirmation.
	silenceTimeout = 30 * time.Second
)

// framer reads and writes the frames of one connection, each on one goroutine.
type framer struct {
	conn   net.Conn
	reader *bufio.Reader
	unread int
}

func newFramer(conn net.Conn, buffer int) *framer {
	return &framer{conn: conn, reader: bufio.NewReaderSize(conn, buffer)}
}

// read returns a frame that is valid until the next call.
func (f *framer) read(limit int) ([]byte, error) {
	_, _ = f.reader.Discard(f.unread) // it was peeked
	f.unread = 0
	header, err := f.reader.Peek(4)
	if err != nil {
		return nil, err
	}
	size := int(be.Uint32(header))
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d; only gale workers of the same topology may use this port", size, limit)
	}
	var frame []byte
	if 4+size > f.reader.Size() {
		frame = make([]byte, 4+size)
		_, err = io.ReadFull(f.reader, frame)
	} else {
		frame, err = f.reader.Peek(4 + size)
		if err == nil {
			f.unread = 4 + size
		}
	}
	if err != nil {
		return nil, fmt.Errorf("a frame of %d bytes was cut short: %w", size, err)
	}
	return frame[4:], nil
}

// beginFrame leaves room for the length that write fills in.
func beginFrame(buf []byte) []byte { return append(buf[:0], 0, 0, 0, 0) }

func (f *framer) write(frame []byte) error {
	be.PutUint32(frame, uint32(len(frame)-4))
	if err := f.conn.SetWriteDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return err
	}
	_, err := f.conn.Write(frame)
	return err
}

func (f *framer) writeJSON(message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return f.write(append(beginFrame(nil), body...))
}

func (f *framer) readJSON(message any, limit int) error {
	if err := f.conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	frame, err := f.read(limit)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(frame, message); err != nil {
		return fmt.Errorf("the handshake is not a gale worker's: %w", err)
	}
	return f.conn.SetReadDeadline(time.Time{})
}

// notify leaves a token in a channel of capacity 1, unless one is there.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
