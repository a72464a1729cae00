package thrift

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	apache "github.com/apache/thrift/lib/go/thrift"
)

const (
	// DefaultMaxFrame is the size in bytes of the largest message, unless a server sets another.
	DefaultMaxFrame = 64 << 20

	maxFrameLimit   = math.MaxInt32
	frameHeaderSize = 4
	firstReadSize   = 64 << 10
)

// header is the start of a message.
type header struct {
	name     string
	kind     apache.TMessageType
	sequence int32
}

// encodeFrame returns a framed message whose body is written by body.
func encodeFrame(h header, body func(encoder) error) ([]byte, error) {
	e := newEncoder()
	e.buffer.Write(make([]byte, frameHeaderSize))
	if err := e.protocol.WriteMessageBegin(inMemory, h.name, h.kind, h.sequence); err != nil {
		return nil, err
	}
	if err := body(e); err != nil {
		return nil, err
	}
	frame := e.buffer.Bytes()
	if len(frame) > maxFrameLimit {
		return nil, fmt.Errorf("a message of %d bytes does not fit a frame", len(frame))
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeaderSize))
	return frame, nil
}

func (d *decoder) header() (h header, err error) {
	h.name, h.kind, h.sequence, err = d.protocol.ReadMessageBegin(inMemory)
	return h, err
}

func readFrameSize(r io.Reader) (int64, error) {
	var size [frameHeaderSize]byte
	_, err := io.ReadFull(r, size[:])
	return int64(binary.BigEndian.Uint32(size[:])), err
}

func readFrameBody(r io.Reader, size int) ([]byte, error) {
	body, err := appendRead(nil, r, size)
	if err != nil {
		return nil, fmt.Errorf("truncated frame: got %d of %d bytes: %w", len(body), size, err)
	}
	return body, nil
}

// appendRead appends size bytes from r. It grows the buffer as they arrive, so that a peer cannot claim memory just by
// announcing a size.
func appendRead(b []byte, r io.Reader, size int) ([]byte, error) {
	for end := len(b) + size; len(b) < end; {
		step := min(end-len(b), max(firstReadSize, 4*len(b)))
		b = slices.Grow(b, step)
		n, err := io.ReadFull(r, b[len(b):len(b)+step])
		b = b[:len(b)+n]
		if err != nil {
			return b, err
		}
	}
	return b, nil
}
