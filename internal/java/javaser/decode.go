package javaser

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
)

// The limits on a stream. The caller must bound its size in bytes.
const (
	// MaxDepth is how deeply values may nest.
	MaxDepth = 1000
	// MaxValues counts objects, their parts and fields, and the items of all but byte arrays.
	MaxValues = 1 << 20
)

const (
	header      = "\xac\xed\x00\x05"
	firstHandle = 0x7e0000
)

// The tags that start each item of a stream.
const (
	tagNull = 0x70 + iota
	tagReference
	tagClassDescription
	tagObject
	tagString
	tagArray
	tagClass
	tagBlock
	tagEndOfBlocks
	tagReset
	tagLongBlock
	tagException
	tagLongString
	tagProxyDescription
	tagEnum
)

// The flags of a class.
const (
	hasWriteObject = 1 << iota
	isSerializable
	isExternalizable
	writesBlocks
	isEnum
)

// Decode returns the first value in a stream. The result shares memory with data.
func Decode(data []byte) (any, error) {
	if !IsStream(data) {
		return nil, errors.New("this is not a Java object stream")
	}
	d := &decoder{data: data, at: len(header), budget: MaxValues}
	for d.skip(tagReset) {
	}
	if v := d.value(); d.err == nil {
		return v, nil
	}
	return nil, d.err
}

// decoder returns zeros after its first error.
type decoder struct {
	data          []byte
	at            int
	handles       []any
	depth, budget int
	err           error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("the Java object stream cannot be read at byte %d: %s", d.at, fmt.Sprintf(format, args...))
	}
}

// countValue counts one value against MaxValues, and reports whether reading should go on.
func (d *decoder) countValue() bool {
	d.budget--
	if d.budget < 0 {
		d.fail("it has more than %d values", MaxValues)
	}
	return d.err == nil
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)-d.at) {
		d.fail("it is cut short")
	}
	if d.err != nil {
		return nil
	}
	d.at += int(n)
	return d.data[d.at-int(n) : d.at : d.at]
}

func (d *decoder) number(size uint64) (n uint64) {
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) skip(tag byte) bool {
	found := d.err == nil && d.at < len(d.data) && d.data[d.at] == tag
	if found {
		d.at++
	}
	return found
}

// text reads a string in Java's modified UTF-8, after a length of size bytes. Each UTF-16 unit is encoded by
// itself.
func (d *decoder) text(size uint64) string {
	raw := d.take(d.number(size))
	if !slices.ContainsFunc(raw, func(b byte) bool { return b >= 0x80 }) {
		return string(raw)
	}
	var units []uint16
	for len(raw) > 0 {
		unit, n := uint16(raw[0]), 1
		switch {
		case unit&0xe0 == 0xc0 && len(raw) >= 2:
			unit, n = unit&0x1f<<6|uint16(raw[1]&0x3f), 2
		case unit&0xf0 == 0xe0 && len(raw) >= 3:
			unit, n = unit<<12|uint16(raw[1]&0x3f)<<6|uint16(raw[2]&0x3f), 3
		case unit >= 0x80:
			d.fail("a string has a bad byte")
			return ""
		}
		units, raw = append(units, unit), raw[n:]
	}
	return string(utf16.Decode(units))
}

// remember gives v the next handle. It must be called before the content of v is read, which may refer back to v.
func remember[T any](d *decoder, v T) T {
	d.handles = append(d.handles, v)
	return v
}

func (d *decoder) value() any {
	d.depth++
	defer func() { d.depth-- }()
	if d.depth > MaxDepth {
		d.fail("it nests deeper than %d levels", MaxDepth)
	}
	if !d.countValue() {
		return nil
	}
	switch tag := d.number(1); tag {
	case tagNull:
	case tagReference:
		if handle := d.number(4) - firstHandle; handle < uint64(len(d.handles)) {
			return d.handles[handle]
		}
		d.fail("it refers to a value that it does not have")
	case tagString:
		return remember(d, d.text(2))
	case tagLongString:
		return remember(d, d.text(8))
	case tagClassDescription:
		return d.description()
	case tagProxyDescription:
		return d.proxyDescription()
	case tagClass:
		return remember(d, d.class())
	case tagEnum:
		e := remember(d, &Enum{Class: d.class()})
		e.Name, _ = d.value().(string)
		return e
	case tagArray:
		return d.array()
	case tagObject:
		return d.object()
	case tagException:
		d.fail("its writer met an exception")
	default:
		d.fail("no value starts with %#x; a writeObject may have left out its class's fields", tag)
	}
	return nil
}

// class reads a class description, and never returns nil. It refuses a reference to a description that is still
// being read, so that no class can be its own ancestor.
func (d *decoder) class() *Class {
	c, ok := d.value().(*Class)
	if !ok || !c.complete {
		d.fail("a class is missing")
		return &Class{}
	}
	return c
}

func (d *decoder) description() *Class {
	c := remember(d, &Class{Name: d.text(2), SerialVersionUID: int64(d.number(8)), flags: byte(d.number(1))})
	for n := d.number(2); n > 0 && d.countValue(); n-- {
		f := field{code: byte(d.number(1)), name: d.text(2)}
		if f.code == 'L' || f.code == '[' {
			d.value() // The name of its type.
		}
		c.fields = append(c.fields, f)
	}
	return d.finish(c)
}

func (d *decoder) proxyDescription() *Class {
	c := remember(d, &Class{})
	for n := d.number(4); n > 0 && d.countValue(); n-- {
		c.Interfaces = append(c.Interfaces, d.text(2))
	}
	return d.finish(c)
}

func (d *decoder) finish(c *Class) *Class {
	d.extra()
	if !d.skip(tagNull) {
		c.Super = d.class()
	}
	c.complete = true
	return c
}

func (d *decoder) extra() (items []any) {
	for !d.skip(tagEndOfBlocks) && d.countValue() {
		switch {
		case d.skip(tagBlock):
			items = append(items, Block(d.take(d.number(1))))
		case d.skip(tagLongBlock):
			items = append(items, Block(d.take(d.number(4))))
		default:
			items = append(items, d.value())
		}
	}
	return items
}

func (d *decoder) array() any {
	class := d.class()
	if !strings.HasPrefix(class.Name, "[") || len(class.Name) < 2 {
		d.fail("an array has the class %.80q", class.Name)
		return nil
	}
	n, code := d.number(4), class.Name[1]
	if code == 'B' {
		return remember(d, d.take(n))
	}
	a := remember(d, &Array{Class: class})
	for ; n > 0 && d.err == nil; n-- {
		a.Items = append(a.Items, d.typed(code))
	}
	return a
}

func (d *decoder) object() *Object {
	o := remember(d, &Object{Class: d.class()})
	if o.Class.flags&isExternalizable != 0 {
		if o.Class.flags&writesBlocks == 0 {
			d.fail("only its own code can read %.80q in the format of Java 1.1", o.Class.Name)
		}
		o.Parts = []Part{{Class: o.Class, Extra: d.extra()}}
		return o
	}
	for c := o.Class; c != nil && d.countValue(); c = c.Super {
		o.Parts = append(o.Parts, Part{Class: c})
	}
	slices.Reverse(o.Parts)
	for i := 0; i < len(o.Parts) && d.err == nil; i++ {
		part := &o.Parts[i]
		if len(part.Class.fields) > 0 {
			part.Fields = map[string]any{}
		}
		for _, f := range d.writtenFields(part.Class) {
			part.Fields[f.name] = d.typed(f.code)
			if d.err != nil {
				return o
			}
		}
		if part.Class.flags&hasWriteObject != 0 {
			part.Extra = d.extra()
		}
	}
	return o
}

// writtenFields returns the fields that the stream holds for a class. Thrift's generated classes declare fields
// and do not write them, which shows as a block where an object should come.
func (d *decoder) writtenFields(c *Class) []field {
	if c.flags&hasWriteObject != 0 && len(c.fields) > 0 && c.fields[0].code == 'L' &&
		d.at < len(d.data) && (d.data[d.at] == tagBlock || d.data[d.at] == tagLongBlock) {
		return nil
	}
	return c.fields
}

func (d *decoder) typed(code byte) any {
	if code == 'L' || code == '[' {
		return d.value()
	}
	d.countValue()
	switch code {
	case 'Z':
		return d.number(1) != 0
	case 'B':
		return int8(d.number(1))
	case 'C':
		return uint16(d.number(2))
	case 'S':
		return int16(d.number(2))
	case 'I':
		return int32(d.number(4))
	case 'J':
		return int64(d.number(8))
	case 'F':
		return math.Float32frombits(uint32(d.number(4)))
	case 'D':
		return math.Float64frombits(d.number(8))
	}
	d.fail("a field has the type %q", code)
	return nil
}
