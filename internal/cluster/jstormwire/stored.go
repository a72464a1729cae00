// Package jstormwire encodes and decodes what JStorm stores, which is Java object streams. nodes.go has the
// classes of its ZooKeeper nodes, and stored.go the code and configuration of its topologies.
package jstormwire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apache "github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/javaser"
	"github.com/gale/gale/internal/thrift"
)

// Version is the release of JStorm that gale answers as.
const Version = "2.2.1"

const generated = "backtype.storm.generated."

// thriftUIDs are the serialVersionUIDs of two classes, in JStorm 2.1 and in later releases. Java computes them
// from the classes, so they changed when 2.2 renamed its Thrift library.
var thriftUIDs = map[string][2]int64{
	"StormTopology":      {-5004958643969829075, -2544495108867997039},
	"TopologyTaskHbInfo": {1964177301649345069, 2406964642286980112},
}

// EncodeThrift returns a topology or its heartbeats as this release of JStorm stores them: in the compact protocol, inside an object.
func EncodeThrift(v any, release string) ([]byte, error) {
	class := reflect.TypeOf(v).Name()
	uid := thriftUIDs[class][1]
	if strings.HasPrefix(release, "2.1") {
		uid = thriftUIDs[class][0]
	}
	data, err := thrift.Marshal(v)
	if err == nil {
		data, err = transcode(data, binaryProtocol, compactProtocol)
	}
	if err != nil {
		return nil, err
	}
	return javaser.Encode(javaser.Instance{
		Type: &javaser.Type{Name: generated + class, SerialVersionUID: uid, WritesObject: true}, Extra: []any{javaser.Block(data)},
	})
}

// EncodeConf returns the content of a topology's stormconf.ser.
func EncodeConf(c conf.Config) ([]byte, error) {
	checked, err := conf.Check(c)
	if err != nil {
		return nil, err
	}
	return javaser.Encode(map[string]any(checked))
}

// Expand returns a stored topology in Thrift's binary protocol, and a stored map as JSON.
func Expand(stored []byte) ([]byte, error) {
	v, err := javaser.Decode(stored)
	if err != nil {
		return nil, err
	}
	o, _ := v.(*javaser.Object)
	if wrapper := o.Part(generated + "StormTopology"); wrapper != nil {
		return expandTopology(wrapper)
	}
	plain, err := javaser.Plain(v)
	m, isMap := plain.(map[string]any)
	if err != nil || !isMap {
		return nil, errors.Join(err, errors.New("the Java object is neither a topology nor a configuration"))
	}
	return conf.Config(m).MarshalJSON()
}

func expandTopology(wrapper *javaser.Part) ([]byte, error) {
	var compact []byte
	for _, item := range wrapper.Extra {
		block, _ := item.(javaser.Block)
		compact = append(compact, block...)
	}
	return transcode(compact, compactProtocol, binaryProtocol)
}

// Decode reads a node into v, whose JSON names are those of the class's fields.
func Decode(stored []byte, v any) error {
	object, err := javaser.Decode(stored)
	if err == nil {
		object, err = javaser.Plain(object)
	}
	if err != nil {
		return err
	}
	text, err := conf.Config{"": object}.MarshalJSON()
	if err != nil {
		return err
	}
	var wrapped map[string]json.RawMessage
	if err := json.Unmarshal(text, &wrapped); err != nil {
		return err
	}
	return json.Unmarshal(wrapped[""], v)
}

type protocol func(apache.TTransport, *apache.TConfiguration) apache.TProtocol

func binaryProtocol(t apache.TTransport, c *apache.TConfiguration) apache.TProtocol {
	return apache.NewTBinaryProtocolConf(t, c)
}

func compactProtocol(t apache.TTransport, c *apache.TConfiguration) apache.TProtocol {
	return apache.NewTCompactProtocolConf(t, c)
}

const maxDepth = 64

// transcode copies a struct from one protocol to another. Both describe themselves, so it needs no schema.
func transcode(data []byte, from, to protocol) ([]byte, error) {
	out := apache.NewTMemoryBuffer()
	limits := &apache.TConfiguration{MaxMessageSize: int32(min(len(data)+1, 1<<30))}
	c := copier{context.Background(), from(&apache.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}, limits), to(out, nil)}
	if err := c.value(apache.STRUCT, maxDepth); err != nil {
		return nil, fmt.Errorf("the stored Thrift struct is damaged: %w", err)
	}
	return out.Bytes(), nil
}

// A copier works in memory, where writes cannot fail.
type copier struct {
	ctx     context.Context
	in, out apache.TProtocol
}

func pass[T any](ctx context.Context, read func(context.Context) (T, error), write func(context.Context, T) error) error {
	v, err := read(ctx)
	if err != nil {
		return err
	}
	return write(ctx, v)
}

func (c copier) value(kind apache.TType, depth int) error {
	if depth == 0 {
		return fmt.Errorf("it nests deeper than %d levels", maxDepth)
	}
	switch kind {
	case apache.BOOL:
		return pass(c.ctx, c.in.ReadBool, c.out.WriteBool)
	case apache.BYTE:
		return pass(c.ctx, c.in.ReadByte, c.out.WriteByte)
	case apache.I16:
		return pass(c.ctx, c.in.ReadI16, c.out.WriteI16)
	case apache.I32:
		return pass(c.ctx, c.in.ReadI32, c.out.WriteI32)
	case apache.I64:
		return pass(c.ctx, c.in.ReadI64, c.out.WriteI64)
	case apache.DOUBLE:
		return pass(c.ctx, c.in.ReadDouble, c.out.WriteDouble)
	case apache.STRING:
		return pass(c.ctx, c.in.ReadBinary, c.out.WriteBinary)
	case apache.STRUCT:
		return c.structure(depth - 1)
	case apache.LIST, apache.SET:
		item, count, err := c.in.ReadListBegin(c.ctx)
		if err != nil {
			return err
		}
		return errors.Join(c.out.WriteListBegin(c.ctx, item, count), c.repeat(count, depth-1, item))
	case apache.MAP:
		key, item, count, err := c.in.ReadMapBegin(c.ctx)
		if err != nil {
			return err
		}
		return errors.Join(c.out.WriteMapBegin(c.ctx, key, item, count), c.repeat(count, depth-1, key, item))
	}
	return fmt.Errorf("it has a value of type %d", kind)
}

func (c copier) repeat(count, depth int, kinds ...apache.TType) (err error) {
	for i := 0; i < count*len(kinds) && err == nil; i++ {
		err = c.value(kinds[i%len(kinds)], depth)
	}
	return err
}

func (c copier) structure(depth int) error {
	_, err := c.in.ReadStructBegin(c.ctx)
	for err = errors.Join(err, c.out.WriteStructBegin(c.ctx, "")); err == nil; {
		_, kind, id, readErr := c.in.ReadFieldBegin(c.ctx)
		if readErr != nil || kind == apache.STOP {
			return errors.Join(readErr, c.out.WriteFieldStop(c.ctx), c.in.ReadStructEnd(c.ctx), c.out.WriteStructEnd(c.ctx))
		}
		err = errors.Join(c.out.WriteFieldBegin(c.ctx, "", kind, id), c.value(kind, depth))
	}
	return err
}
