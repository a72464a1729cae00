package classfile

import "slices"

// The tags of constants.
const (
	textTag, longTag, doubleTag = 1, 5, 6
	classTag, stringTag         = 7, 8
	methodTag, nameAndTypeTag   = 10, 12
)

// constantSizes gives the size in bytes of each kind of constant, by tag. Text constants state their own size.
var constantSizes = map[int]int{3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}

type constant struct {
	tag     int
	content string
}

// A pool holds a class's constants by index. Index 0, and the one after a long or a double, are unused.
type pool []constant

func (r *reader) constants() pool {
	p := pool{{}}
	for count := r.number(2); len(p) < count && !r.bad; {
		tag := r.number(1)
		size, known := constantSizes[tag]
		if tag == textTag {
			size, known = r.number(2), true
		}
		r.bad = r.bad || !known
		p = append(p, constant{tag, string(r.take(size))})
		if tag == longTag || tag == doubleTag {
			p = append(p, constant{})
		}
	}
	return p
}

// textAt returns "" for an index that the pool lacks.
func (p pool) textAt(index int) string {
	if index >= len(p) {
		return ""
	}
	return p[index].content
}

// u2 encodes an index or a count as a class file does, in two big-endian bytes.
func u2(n int) string { return string([]byte{byte(n >> 8), byte(n)}) }

// intern returns the index of a constant, which it adds if need be.
func (p *pool) intern(tag int, content string) string {
	if !slices.Contains(*p, constant{tag, content}) {
		*p = append(*p, constant{tag, content})
	}
	return u2(slices.Index(*p, constant{tag, content}))
}

func (p *pool) text(text string) string { return p.intern(textTag, text) }

func (p *pool) class(name string) string { return p.intern(classTag, p.text(name)) }

func (p *pool) constructor(class, descriptor string) string {
	return p.intern(methodTag, p.class(class)+p.intern(nameAndTypeTag, p.text("<init>")+p.text(descriptor)))
}

func (p pool) encode() []byte {
	encoded := []byte(u2(len(p)))
	for _, c := range p {
		if c.tag == 0 {
			continue
		}
		encoded = append(encoded, byte(c.tag))
		if c.tag == textTag {
			encoded = append(encoded, u2(len(c.content))...)
		}
		encoded = append(encoded, c.content...)
	}
	return encoded
}
