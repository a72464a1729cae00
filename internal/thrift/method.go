package thrift

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apache "github.com/apache/thrift/lib/go/thrift"
)

// Signature is a method without its Go type parameters.
type Signature struct {
	Name         string
	Args, Result reflect.Type
	// Throws holds the pointer types of the declared exceptions. The first has field id 1.
	Throws []reflect.Type
}

// Method is a call whose arguments are the fields of the struct A, and whose result is R.
type Method[A, R any] struct{ Signature }

// NewMethod declares a method. Its exceptions are given as nil pointers, in
// the order of their field ids.
func NewMethod[A, R any](name string, throws ...error) Method[A, R] {
	m := Method[A, R]{Signature{Name: name, Args: reflect.TypeFor[A](), Result: reflect.TypeFor[R]()}}
	for _, exception := range throws {
		m.Throws = append(m.Throws, reflect.TypeOf(exception))
	}
	return m
}

// Caller sends calls to a server. [Client] implements it.
type Caller interface {
	// Invoke sends args and decodes the answer into the value that result points to.
	Invoke(ctx context.Context, method Signature, args, result any) error
}

// Call makes the call. A declared exception comes back as its own type, and
// any other failure in the server as an [*ApplicationError].
func (m Method[A, R]) Call(ctx context.Context, via Caller, args A) (R, error) {
	var result R
	err := via.Invoke(ctx, m.Signature, &args, &result)
	return result, err
}

// ApplicationError is Thrift's TApplicationException: a failure that the method does not declare.
type ApplicationError struct {
	Message string    `thrift:"1"`
	Kind    ErrorKind `thrift:"2"`
}

func (e *ApplicationError) Error() string { return e.Message }

// ErrorKind is the type code of an [ApplicationError].
type ErrorKind int32

// The kinds of [ApplicationError] that a [Server] sends.
const (
	UnknownMethod ErrorKind = apache.UNKNOWN_METHOD
	InternalError ErrorKind = apache.INTERNAL_ERROR
	ProtocolError ErrorKind = apache.PROTOCOL_ERROR
)

// declared returns the declared exception in err's chain and its field id, or 0.
func (m Signature) declared(err error) (exception any, id int16) {
	for i, t := range m.Throws {
		if target := reflect.New(t); errors.As(err, target.Interface()) {
			return target.Elem().Interface(), int16(i + 1)
		}
	}
	return nil, 0
}

// replyBody writes the body of a reply: a struct with the result as field 0, or with an exception under its id.
func (e encoder) replyBody(id int16, v any) error {
	if _, void := v.(Void); !void {
		s, err := schemaOf(reflect.TypeOf(v))
		if err == nil {
			err = e.field(id, s, reflect.ValueOf(v))
		}
		if err != nil {
			return err
		}
	}
	return e.protocol.WriteFieldStop(inMemory)
}

// replyBody reads the body of a reply, and returns the exception in it, if any.
func (d *decoder) replyBody(m Signature, result any) error {
	_, wire, id, err := d.protocol.ReadFieldBegin(inMemory)
	read := func(target reflect.Value) error {
		s, err := schemaOf(target.Type())
		if err == nil {
			err = d.value(s, wire, target, maxDepth)
		}
		return err
	}
	switch {
	case err != nil:
	case wire == apache.STOP:
		if m.Result != reflect.TypeFor[Void]() {
			err = errors.New("it holds no result")
		}
	case id == 0:
		err = read(reflect.ValueOf(result).Elem())
	case id < 0 || int(id) > len(m.Throws):
		err = fmt.Errorf("it holds the unknown exception %d", id)
	default:
		exception := reflect.New(m.Throws[id-1]).Elem()
		if err = read(exception); err == nil {
			return exception.Interface().(error)
		}
	}
	if err != nil {
		return fmt.Errorf("bad reply to %s: %w", m.Name, err)
	}
	return nil
}
