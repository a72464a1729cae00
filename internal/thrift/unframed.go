package thrift

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	apache "github.com/apache/thrift/lib/go/thrift"
)

var errTooLong = errors.New("the message is above the limit")

// A scanner finds the end of an unframed message by walking its fields. It keeps its first error.
type scanner struct {
	from    io.Reader
	limit   int
	message []byte
	err     error
}

// readUnframed returns one message. limitOf gives the size that one with this name may have.
// With errTooLong, it returns the message's start.
func readUnframed(r io.Reader, limitOf func(name string) int) ([]byte, error) {
	s := scanner{from: r, limit: maxHeaderSize}
	var name []byte
	// A strict header starts with its version, which is negative.
	if first := s.number(); first < 0 {
		name = s.take(s.number())
	} else {
		name = s.take(first)
		s.take(1)
	}
	s.take(4)
	if s.err != nil {
		return nil, fmt.Errorf("not an unframed Thrift message: %v", s.err) //nolint:errorlint // It must not match errTooLong.
	}
	s.limit = limitOf(string(name))
	s.skip(apache.STRUCT, maxDepth)
	return s.message, s.err
}

func (s *scanner) take(n int) []byte {
	if s.err == nil && (n < 0 || n > s.limit-len(s.message)) {
		s.err = errTooLong
	}
	if s.err != nil {
		return nil
	}
	start := len(s.message)
	s.message, s.err = appendRead(s.message, s.from, n)
	return s.message[start:]
}

func (s *scanner) number() int {
	if b := s.take(4); s.err == nil {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

func (s *scanner) kind() apache.TType {
	if b := s.take(1); s.err == nil {
		return apache.TType(b[0])
	}
	return apache.STOP
}

func (s *scanner) skip(kind apache.TType, depth int) {
	if s.err == nil && depth == 0 {
		s.err = fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	if s.err != nil {
		return
	}
	switch kind {
	case apache.BOOL, apache.BYTE:
		s.take(1)
	case apache.I16:
		s.take(2)
	case apache.I32:
		s.take(4)
	case apache.I64, apache.DOUBLE:
		s.take(8)
	case apache.STRING:
		s.take(s.number())
	case apache.STRUCT:
		for field := s.kind(); field != apache.STOP; field = s.kind() {
			s.take(2)
			s.skip(field, depth-1)
		}
	case apache.LIST, apache.SET:
		s.skipItems(depth-1, s.kind())
	case apache.MAP:
		s.skipItems(depth-1, s.kind(), s.kind())
	default:
		s.err = fmt.Errorf("%d is no type of Thrift", kind)
	}
}

// skipItems skips the items of a container. A huge count cannot make it spin, since each item takes at least a byte of
// the limit.
func (s *scanner) skipItems(depth int, kinds ...apache.TType) {
	for n := s.number(); n > 0 && s.err == nil; n-- {
		for _, kind := range kinds {
			s.skip(kind, depth)
		}
	}
}
