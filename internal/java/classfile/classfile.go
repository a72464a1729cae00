// Package classfile reads and patches compiled Java classes. [Methods] lists what a class declares, and
// [ReplaceWildcardAddress] changes the address that a class listens on.
package classfile

import "errors"

// Method is a method that a class declares.
type Method struct {
	Name string
	// Static and Bridge mark methods that add no behaviour to a superclass: a static method overrides nothing, and
	// a bridge, which the compiler generates, only forwards.
	Static, Bridge bool
}

// ErrMalformed is the error for data that is not a complete class file.
var ErrMalformed = errors.New("it is not a class file, or is one of a newer format")

const (
	magic      = "\xca\xfe\xba\xbe"
	staticFlag = 0x08
	bridgeFlag = 0x40
)

// reader consumes a class file. Once it has met malformed data, bad is set and its methods return zeros.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) take(n int) (taken []byte) {
	r.bad = r.bad || n < 0 || n > len(r.rest)
	if !r.bad {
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
	if string(r.take(4)) != magic {
		return nil, ErrMalformed
	}
	r.take(4) // The version.
	constants := r.constants()
	r.take(6)               // The flags, the class and its superclass.
	r.take(2 * r.number(2)) // The interfaces.
	r.members(constants)    // The fields.
	if methods := r.members(constants); !r.bad {
		return methods, nil
	}
	return nil, ErrMalformed
}

func (r *reader) members(constants pool) (members []Method) {
	for n := r.number(2); n > 0 && !r.bad; n-- {
		flags := r.number(2)
		members = append(members, Method{Name: constants.textAt(r.number(2)), Static: flags&staticFlag != 0, Bridge: flags&bridgeFlag != 0})
		r.take(2) // The type.
		for attributes := r.number(2); attributes > 0 && !r.bad; attributes-- {
			r.take(2)
			r.take(r.number(4))
		}
	}
	return members
}
