package lsm

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// readBytes is how much of each run a merge reads at a time.
const readBytes = 64 << 10

// An Opener returns the content of a segment.
type Opener func(Segment) (io.ReadCloser, error)

// A cursor reads the records of one run in order. Record is valid until the next call of next.
type cursor struct {
	Record
	// age is higher for a later run.
	age  int
	open Opener
	// segments begins with the one that is being read. unread counts its bytes that are not yet in buf.
	segments []Segment
	reader   io.ReadCloser
	unread   int
	crc      uint32
	buf      []byte
	at       int
}

// next reports false at the end of the run.
func (c *cursor) next() (bool, error) {
	for len(c.segments) > 0 {
		if n := c.parse(c.buf[c.at:]); n > 0 {
			c.at += n
			if c.Order >= c.segments[0].First {
				return true, nil
			}
		} else if err := c.fill(); err != nil {
			return false, err
		}
	}
	return false, nil
}

// fill reads more of the segment, or moves on to the next one.
func (c *cursor) fill() (err error) {
	s, left := c.segments[0], c.buf[c.at:]
	switch {
	case c.reader == nil:
		c.unread, c.crc = s.Bytes, 0
		c.reader, err = c.open(s)
		return err
	case c.unread <= 0 && len(left) > 0:
		return errTruncated
	case c.unread <= 0:
		c.segments = c.segments[1:]
		c.close()
		return nil
	}
	// A record that is longer than the buffer doubles it.
	more := min(max(readBytes-len(left), len(left)), c.unread)
	c.buf, c.at = slices.Grow(append(c.buf[:0], left...), more)[:len(left)+more], 0
	if _, err := io.ReadFull(c.reader, c.buf[len(left):]); err != nil {
		return err
	}
	c.unread, c.crc = c.unread-more, crc32.Update(c.crc, castagnoli, c.buf[len(left):])
	if c.unread == 0 && c.crc != s.CRC {
		return errChecksum(s)
	}
	return nil
}

func (c *cursor) close() {
	if c.reader != nil {
		_ = c.reader.Close() // Nothing was written to it.
		c.reader = nil
	}
}

func (c *cursor) isBefore(other *cursor) bool {
	if c.Order != other.Order {
		return c.Order < other.Order
	}
	byKey := bytes.Compare(c.Key, other.Key)
	return byKey < 0 || byKey == 0 && c.age > other.age
}

// A merger is a heap of cursors. Its first has the next record.
type merger struct {
	heap []*cursor
	key  []byte
}

// newMerger takes the runs with the oldest first.
func newMerger(runs [][]Segment, open Opener) (*merger, error) {
	m := &merger{}
	for age, segments := range runs {
		if err := m.add(&cursor{age: age, open: open, segments: segments}); err != nil {
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *merger) add(c *cursor) error {
	ok, err := c.next()
	if !ok {
		c.close()
		return err
	}
	m.heap = append(m.heap, c)
	m.reorder()
	return nil
}

func (m *merger) reorder() {
	for i := len(m.heap) / 2; i >= 0; i-- {
		m.sink(i)
	}
}

func (m *merger) sink(i int) {
	for heap := m.heap; 2*i+1 < len(heap); {
		child := 2*i + 1
		if child+1 < len(heap) && heap[child+1].isBefore(heap[child]) {
			child++
		}
		if !heap[child].isBefore(heap[i]) {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}

// head returns the latest record of the next key, or nil at the end. It is valid until skipKey.
func (m *merger) head() *Record {
	if len(m.heap) == 0 {
		return nil
	}
	return &m.heap[0].Record
}

// skipKey moves past all records of the head's key.
func (m *merger) skipKey() error {
	order := m.heap[0].Order
	m.key = append(m.key[:0], m.heap[0].Key...)
	for {
		if ok, err := m.heap[0].next(); err != nil {
			return err
		} else if !ok {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		m.sink(0)
		if r := m.head(); r == nil || r.Order != order || !bytes.Equal(r.Key, m.key) {
			return nil
		}
	}
}

func (m *merger) close() {
	for _, c := range m.heap {
		c.close()
	}
	m.heap = nil
}

// ErrStop ends a scan early, and is no failure.
var ErrStop = errors.New("the scan was stopped")

// Scan calls each for the latest record of every key that is not deleted. The segments are those of one tree, in the
// order of [View.Segments]. Those outside a range of interest may be left out, but then only the records within that
// range are right.
func Scan(segments []Segment, open Opener, each func(*Record) error) error {
	m, err := newMerger(splitRuns(segments), open)
	if err != nil {
		return err
	}
	defer m.close()
	for r := m.head(); r != nil && err == nil; r = m.head() {
		if !r.Deleted {
			err = each(r)
		}
		if err == nil {
			err = m.skipKey()
		}
	}
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}
