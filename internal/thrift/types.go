// Package thrift speaks Thrift's framed binary protocol with plain Go structs.
//
// A struct's fields carry their ids in tags:
//
//	Name  string   `thrift:"1,required"` // always written; a reader insists on it
//	Wait  *int32   `thrift:"2,optional"` // left out when nil or zero
//	Hosts []string `thrift:"3"`          // written unless it is a nil pointer
//
// Booleans, signed integers, float64, strings, []byte, slices, maps and structs
// are their Thrift namesakes. [Set], [Pairs] and [Union] say the rest. An
// integer is read at whatever width the peer wrote, if its value fits.
//
// A [Method] declares one call for both a [Server] and a [Client].
package thrift

// Set is a Thrift set.
type Set[T any] []T

func (Set[T]) isSet() {}

// Pairs is a Thrift map whose keys cannot be those of a Go map.
type Pairs[K, V any] []Pair[K, V]

func (Pairs[K, V]) isPairs() {}

// Add appends an entry.
func (p *Pairs[K, V]) Add(key K, value V) { *p = append(*p, Pair[K, V]{key, value}) }

// Pair is one entry of [Pairs].
type Pair[K, V any] struct {
	Key   K
	Value V
}

// Widened is a field that is an i32 to some peers and an i64 to others. It is written twice, once at each width,
// since generated readers skip a field whose type is not the one that they expect.
type Widened int64

// Union, embedded in a struct, says that exactly one of its fields is set.
type Union struct{}

// Void stands for the result of a method that has none, and for empty arguments.
type Void struct{}
