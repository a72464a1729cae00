// Package classfile lists the methods of a compiled Java class.
package classfile

import "errors"

// Method is one that a class declares.
type Method struct {
	Name string
	// Static methods override nothing, and a compiler's bridges add nothing.
	Static, Bridge bool
}

// ErrMalformed is the error for all that is not a whole class file.
var ErrMalformed = errors.New("it is not a class file, or is one of a newer format")

const (
	magic      = 0xcafebabe
	staticFlag = 0x08
	bridgeFlag = 0x40

	textTag, longTag, doubleTag = 1, 5, 6
)

// constantSizes gives the bytes of each kind of constant but text, by tag.
var constantSizes = map[int]int{3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}

// reader returns zeros once it is bad.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) take(n int) (taken []byte) {
	if r.bad = r.bad || n < 0 || n > len(r.rest); !r.bad {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *reader) number(size int) (n int) {
	for _, b := range r.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

// Methods returns the methods that a class declares.
func Methods(data []byte) ([]Method, error) {
	r := &reader{rest: data}
	if uint32(r.number(4)) != magic {
		return nil, ErrMalformed
	}
	r.take(4) // The version.
	texts := r.constants()
	r.take(6)               // The flags, the class and its superclass.
	r.take(2 * r.number(2)) // The interfaces.
	r.members(texts)        // The fields.
	if methods := r.members(texts); !r.bad {
		return methods, nil
	}
	return nil, ErrMalformed
}

func (r *reader) constants() map[int]string {
	texts := map[int]string{}
	for i, count := 1, r.number(2); i < count && !r.bad; i++ {
		tag := r.number(1)
		if tag == textTag {
			texts[i] = string(r.take(r.number(2)))
			continue
		}
		size, known := constantSizes[tag]
		r.bad = r.bad || !known
		if r.take(size); tag == longTag || tag == doubleTag {
			i++
		}
	}
	return texts
}

func (r *reader) members(texts map[int]string) (members []Method) {
	for n := r.number(2); n > 0 && !r.bad; n-- {
		flags := r.number(2)
		members = append(members, Method{Name: texts[r.number(2)], Static: flags&staticFlag != 0, Bridge: flags&bridgeFlag != 0})
		r.take(2) // The type.
		for attributes := r.number(2); attributes > 0 && !r.bad; attributes-- {
			r.take(2)
			r.take(r.number(4))
		}
	}
	return members
}
