// Package hostwire is the format in which a worker talks to a component host: a process that runs many tasks of
// another language. It is the batched, binary counterpart of multilang. Package worker/internal/host has the
// conversation, and the directory javahost the other end.
//
// A frame is a length, a kind and a body. All integers are big-endian.
//
//	frame    length:4 kind:1 body
//	Message  one MessagePack map, whose only key names the message
//	Tuples   from:4 to:4 count:4 tuple...
//	Acks     from:4 to:4 (root:8 edge:8 kind:1)...
//	Credit   from:4 to:4 tuples:4 bytes:4
//
// A tuple leaves out what it shares with the one before it. Its flags say which parts it has:
//
//	tuple    flags:1 [stream:4] [root:8] [edge:8] [trees:4 (root:8 edge:8)...] values
//	values   one for each field of the stream, as package valuewire writes them; or else length:4 and Kryo's bytes
//
// Kryo's bytes go only from one JVM to another. The worker passes such a batch on whole, and never decodes it.
//
// A frame of tuples costs its count, and the bytes of its tuples. The worker returns that credit to a host in any
// portions. A host returns it frame by frame, in order for each pair of tasks.
package hostwire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Version is that of the protocol. A host refuses any other.
const Version = 1

// MaxFrame is the size of the largest frame. It has room for a full batch, and then a tuple of the largest size.
const MaxFrame = 48 << 20

// Kind says what a frame holds.
type Kind byte

// The kinds of frame.
const (
	Message Kind = iota + 1
	Tuples
	Acks
	Credit
)

// The flags of a tuple.
const (
	newStream = 1 << iota
	tracked
	newRoot
	moreTrees
	// knownFlags are those that the worker decodes. The next one marks Kryo's bytes.
	knownFlags = 1<<iota - 1
)

const lengthBytes = 4

var be = binary.BigEndian

// ReadFrame returns the next frame's kind and body. It reuses buf, the body from the call before.
func ReadFrame(r io.Reader, buf []byte) (Kind, []byte, error) {
	var header [lengthBytes + 1]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, buf, err
	}
	length := be.Uint32(header[:])
	if length == 0 || length > MaxFrame {
		return 0, buf, fmt.Errorf("a frame of %d bytes is outside the limit of %d", length, MaxFrame)
	}
	buf = slices.Grow(buf[:0], int(length-1))[:length-1]
	_, err := io.ReadFull(r, buf)
	return Kind(header[lengthBytes]), buf, err
}

// appendFrame appends a frame whose body is what body appends.
func appendFrame(buf []byte, kind Kind, body func([]byte) []byte) []byte {
	start := len(buf)
	buf = body(append(be.AppendUint32(buf, 0), byte(kind)))
	be.PutUint32(buf[start:], uint32(len(buf)-start-lengthBytes))
	return buf
}

func appendPair(buf []byte, from, to int) []byte {
	return be.AppendUint32(be.AppendUint32(buf, uint32(from)), uint32(to))
}

// AppendMessage appends a frame with an encoded message.
func AppendMessage(buf, message []byte) []byte {
	return appendFrame(buf, Message, func(buf []byte) []byte { return append(buf, message...) })
}

// AppendCredit appends a frame that returns credit to the task from.
func AppendCredit(buf []byte, from, to int, c flow.Cost) []byte {
	return appendFrame(buf, Credit, func(buf []byte) []byte {
		return be.AppendUint32(be.AppendUint32(appendPair(buf, from, to), uint32(c.Tuples)), uint32(c.Bytes))
	})
}

// AppendBatch appends a frame with the tuples or the acks of b.
func AppendBatch(buf []byte, g *flow.Graph, b *flow.Batch) []byte {
	if b.Acks {
		return appendFrame(buf, Acks, func(buf []byte) []byte {
			buf = appendPair(buf, b.From, b.To)
			for _, e := range b.Entries {
				buf = append(be.AppendUint64(be.AppendUint64(buf, uint64(e.Root)), e.EdgeID), byte(e.Stream))
			}
			return buf
		})
	}
	return appendFrame(buf, Tuples, func(buf []byte) []byte {
		buf = be.AppendUint32(appendPair(buf, b.From, b.To), uint32(b.Len()))
		if len(b.Opaque) > 0 {
			return append(buf, b.Opaque...)
		}
		return appendTuples(buf, g, b)
	})
}

func appendTuples(buf []byte, g *flow.Graph, b *flow.Batch) []byte {
	values := b.Values
	var lastRoot flow.RootID
	var lastStream uint32
	for i := range b.Len() {
		e := flow.BatchEntry{Stream: b.Stream}
		if b.Plain == 0 {
			e = b.Entries[i]
		}
		width, flagsAt := len(g.Streams[e.Stream].Fields), len(buf)
		buf = append(buf, 0)
		if i == 0 || e.Stream != lastStream {
			buf[flagsAt] |= newStream
			buf, lastStream = be.AppendUint32(buf, e.Stream), e.Stream
		}
		if e.Root != 0 && e.Root != lastRoot {
			buf[flagsAt] |= newRoot
			buf, lastRoot = be.AppendUint64(buf, uint64(e.Root)), e.Root
		}
		if e.Root != 0 {
			buf[flagsAt] |= tracked
			buf = be.AppendUint64(buf, e.EdgeID)
		}
		if e.ExtraRoots != 0 {
			buf[flagsAt] |= moreTrees
			buf = be.AppendUint32(buf, e.ExtraRoots)
			for _, word := range values[width:g.ValueCount(&e)] {
				buf = be.AppendUint64(buf, uint64(word.Int()))
			}
		}
		buf, values = valuewire.AppendAll(buf, values[:width]), values[g.ValueCount(&e):]
	}
	return buf
}
