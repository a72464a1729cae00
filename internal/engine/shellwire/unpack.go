package shellwire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/gale/gale/internal/engine/value"
)

// unpacker reads MessagePack. It allocates for what has arrived, never for a
// declared size. After the first error it returns zeros.
type unpacker struct {
	codec MessagePack
	in    *bufio.Reader
	stray func(text []byte)
	// bytesLeft is how many more bytes the message may take.
	bytesLeft int
	err       error
	scratch   bytes.Buffer
	last      value.Value
	batched   bool
}

// NewReader implements [Codec].
func (p MessagePack) NewReader(in io.Reader, stray func(text []byte)) Reader {
	return p.newUnpacker(in, bufferBytes, stray)
}

func (p MessagePack) newUnpacker(in io.Reader, buffer int, stray func(text []byte)) *unpacker {
	return &unpacker{codec: p, in: bufio.NewReaderSize(in, buffer), stray: stray, bytesLeft: MaxMessageBytes}
}

func (u *unpacker) Last() string { return textOf(u.last) }

func (u *unpacker) ExpectBatched() { u.batched = true }

func (u *unpacker) Read(m *Message) error {
	u.bytesLeft, u.err = MaxMessageBytes, nil
	if u.scratch.Cap() > 16*bufferBytes {
		u.scratch = bytes.Buffer{}
	}
	if !u.batched {
		u.skipText()
	}
	m.reset()
	u.last = u.value(0)
	if u.err != nil {
		return u.err
	}
	if u.last.Kind() != value.KindMap {
		u.setShortForm(m)
		return u.err
	}
	for items := u.last.Items(); len(items) > 0; items = items[2:] {
		if items[1].Kind() != value.KindNull {
			u.set(m, textOf(items[0]), items[1])
		}
	}
	return u.err
}

// skipText passes what a child has printed to stray, up to the start of a map.
func (u *unpacker) skipText() {
	var text []byte
	flush := func() {
		if line := bytes.TrimSpace(text); len(line) > 0 {
			u.stray(line)
		}
		text = text[:0]
	}
	defer flush()
	for u.err == nil {
		var next []byte
		next, u.err = u.in.Peek(1)
		if u.err != nil || next[0]&0xf0 == mpFixMap || next[0] == mpMap16 || next[0] == mpMap32 {
			return
		}
		// Read whole characters, since the continuation bytes of UTF-8 look like the starts of maps.
		r, _, _ := u.in.ReadRune()
		text = utf8.AppendRune(text, r)
		if r == '\n' || len(text) >= bufferBytes {
			flush()
		}
	}
}

func (u *unpacker) set(m *Message, key string, v value.Value) {
	isInt := v.Kind() == value.KindInt32 || v.Kind() == value.KindInt64
	items := []value.Value{v}
	if v.Kind() == value.KindList {
		items = v.Items()
	}
	switch {
	case key == "command":
		m.Command = textOf(v)
	case key == "id":
		m.Input = inputID([]byte(textOf(v)))
		if isInt && u.codec.Pyleus {
			v = value.String(textOf(v))
		}
		m.ID, _ = u.codec.Append(nil, v) // What was unpacked can be packed.
	case key == "anchors":
		for _, id := range items {
			m.Anchors = append(m.Anchors, inputID([]byte(textOf(id))))
		}
	case key == "tuple" && v.Kind() == value.KindList:
		m.Tuple = append(m.Tuple, items...)
	case key == "stream":
		m.Stream = textOf(v)
	case key == "task" && isInt:
		m.Task = int(v.Int())
	case key == "tuple", key == "task":
		u.fail(fmt.Errorf("its %s is a %v", key, v.Kind()))
	case key == "need_task_ids":
		m.NeedTaskIDs = !value.Equal(v, value.Bool(false))
	case key == "pid" && isInt:
		m.Pid = int(v.Int())
	case key == "batched" && isInt:
		m.Batched = int(v.Int())
	case key == "msg":
		m.Text = readable(v)
	case key == "level" && isInt:
		m.Level = int(v.Int())
	case key == "name":
		m.Name = readable(v)
	case key == "params":
		m.Params = v
	}
}

func (u *unpacker) fail(err error) {
	u.err = cmp.Or(u.err, fmt.Errorf("the child sent a broken MessagePack message: %w", err))
}

// spend takes n bytes from what the message may have, and reports whether reading can go on.
func (u *unpacker) spend(n uint64) bool {
	if n > uint64(u.bytesLeft) {
		u.fail(fmt.Errorf("it takes more than %d MiB; emit smaller tuples", MaxMessageBytes>>20))
	}
	if u.err == nil {
		u.bytesLeft -= int(n)
	}
	return u.err == nil
}

// number reads an unsigned integer of 1, 2, 4 or 8 bytes, for a width of 0 to 3.
func (u *unpacker) number(width byte) (n uint64) {
	for i := 0; i < 1<<width && u.spend(1); i++ {
		var c byte
		c, u.err = u.in.ReadByte()
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) text(kind value.Kind, n uint64) value.Value {
	u.scratch.Reset()
	if u.spend(n) {
		_, u.err = io.CopyN(&u.scratch, u.in, int64(n))
	}
	text := u.scratch.String()
	if u.codec.Pyleus && !utf8.ValidString(text) {
		kind = value.KindBytes
	}
	return value.Text(kind, text)
}

func (u *unpacker) collection(kind value.Kind, n uint64, depth int) value.Value {
	if depth > maxDepth {
		u.fail(errors.New("it nests too deeply"))
	}
	var items []value.Value
	for ; n > 0 && u.err == nil; n-- {
		items = append(items, u.value(depth+1))
	}
	if u.err != nil {
		return value.Value{}
	}
	return collection(kind, items)
}

func (u *unpacker) value(depth int) value.Value {
	switch f := byte(u.number(0)); {
	case int8(f) >= -32:
		return value.Int32(int32(int8(f)))
	case f < mpFixArray:
		return u.collection(value.KindMap, 2*uint64(f-mpFixMap), depth)
	case f < mpFixStr:
		return u.collection(value.KindList, uint64(f-mpFixArray), depth)
	case f < mpNil:
		return u.text(value.KindString, uint64(f-mpFixStr))
	case f == mpNil:
	case f == mpFalse || f == mpTrue:
		return value.Bool(f == mpTrue)
	case f >= mpBin8 && f <= mpBin32:
		return u.text(value.KindBytes, u.number(f-mpBin8))
	case f == mpFloat32:
		return value.Float32(math.Float32frombits(uint32(u.number(2))))
	case f == mpFloat64:
		return value.Float64(math.Float64frombits(u.number(3)))
	case f >= mpUint8 && f <= mpUint64:
		n := u.number(f - mpUint8)
		if n > math.MaxInt64 {
			return value.Text(value.KindBigInt, strconv.FormatUint(n, 10))
		}
		return narrowest(int64(n))
	case f >= mpInt8 && f <= mpInt64:
		unused := 64 - 8<<(f-mpInt8)
		return narrowest(int64(u.number(f-mpInt8)) << unused >> unused)
	case f >= mpStr8 && f <= mpStr32:
		return u.text(value.KindString, u.number(f-mpStr8))
	case f == mpArray16 || f == mpArray32:
		return u.collection(value.KindList, u.number(1+f-mpArray16), depth)
	case f == mpMap16 || f == mpMap32:
		return u.collection(value.KindMap, 2*u.number(1+f-mpMap16), depth)
	default:
		u.fail(fmt.Errorf("the format %#x is an extension, which tuples cannot hold", f))
	}
	return value.Value{}
}
