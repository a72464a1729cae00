package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/gale/gale/topology"
)

const (
	secondsPerDay   = 24 * 60 * 60
	timeOfDayLayout = "15:04:05.999999999"
)

var errEndsEarly = errors.New("the payload ends too early")

// An avroReader reads Avro's binary encoding.
type avroReader struct {
	times *times
	rest  []byte
	// skipping is set while reading a field that no column needs.
	skipping bool
	builder
}

func (r *avroReader) readAll(t *avroType, payload []byte) (topology.Value, error) {
	defer r.reset()
	r.rest, r.skipping = payload, false
	v, err := r.read(t)
	if err == nil && len(r.rest) > 0 {
		err = fmt.Errorf("%d bytes are left over; the payload may have another schema, or the header of a registry that is not set", len(r.rest))
	}
	r.rest = nil
	return v, err
}

func (r *avroReader) read(t *avroType) (none topology.Value, _ error) {
	switch t.kind {
	case avroNull:
		return none, nil
	case avroBoolean:
		b, err := r.take(1)
		if err == nil && b[0] > 1 {
			err = fmt.Errorf("the byte %d is no boolean", b[0])
		}
		return topology.Bool(err == nil && b[0] == 1), err
	case avroInt, avroLong:
		n, err := r.long()
		if err != nil || r.skipping {
			return none, err
		}
		return r.fromInteger(t, n)
	case avroFloat, avroDouble:
		return r.float(t)
	case avroBytes, avroString, avroFixed:
		b, err := r.bytes(t)
		if err != nil || r.skipping {
			return none, err
		}
		return fromAvroBytes(t, b)
	case avroEnum:
		i, err := r.index(len(t.symbols), "symbol")
		if err != nil {
			return none, err
		} else if t.symbols[i] == "" && !r.skipping {
			return none, fmt.Errorf("the schema file lacks the writer's symbol %d of %s; add it, or give the enum a default", i, t.name)
		}
		return topology.String(t.symbols[i]), nil
	case avroUnion:
		i, err := r.index(len(t.branches), "branch of a union")
		if err != nil {
			return none, err
		}
		return r.read(t.branches[i])
	case avroArray, avroMap:
		return r.blocks(t)
	case avroRecord:
		return r.record(t)
	}
	return none, t.err
}

func (r *avroReader) long() (int64, error) {
	n, size := binary.Varint(r.rest)
	if size == 0 {
		return 0, errEndsEarly
	} else if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	r.rest = r.rest[size:]
	return n, nil
}

func (r *avroReader) index(count int, what string) (int64, error) {
	i, err := r.long()
	if err == nil && (i < 0 || i >= int64(count)) {
		err = fmt.Errorf("%d is no %s", i, what)
	}
	return i, err
}

func (r *avroReader) take(size int64) (b []byte, _ error) {
	if size < 0 {
		return nil, errors.New("a length is negative")
	} else if size > int64(len(r.rest)) {
		return nil, errEndsEarly
	}
	b, r.rest = r.rest[:size], r.rest[size:]
	return b, nil
}

func (r *avroReader) bytes(t *avroType) ([]byte, error) {
	if t.kind == avroFixed {
		return r.take(int64(t.size))
	}
	size, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(size)
}

func (r *avroReader) float(t *avroType) (topology.Value, error) {
	size := int64(8)
	if t.kind == avroFloat {
		size = 4
	}
	b, err := r.take(size)
	switch {
	case err != nil:
		return topology.Value{}, err
	case t.kind == avroDouble:
		return topology.Float64(math.Float64frombits(binary.LittleEndian.Uint64(b))), nil
	}
	f := math.Float32frombits(binary.LittleEndian.Uint32(b))
	if t.as == avroDouble {
		return topology.Float64(float64(f)), nil
	}
	return topology.Float32(f), nil
}

func (r *avroReader) fromInteger(t *avroType, n int64) (v topology.Value, _ error) {
	v = topology.Int64(n)
	if t.kind == avroInt && n != int64(int32(n)) {
		return v, fmt.Errorf("%d is too large for an int", n)
	}
	switch {
	case t.logical == logicalTimestamp || t.logical == logicalLocalTimestamp:
		at, err := fromUnix(n, t.unit)
		if err == nil && t.logical == logicalLocalTimestamp {
			at, err = r.times.fromWallClock(at)
		}
		return topology.Timestamp(at), err
	case t.logical == logicalDate:
		at, err := fromUnix(n*secondsPerDay, time.Second)
		return topology.Timestamp(at), err
	case t.logical == logicalTimeOfDay:
		if n < 0 || n >= int64(secondsPerDay*time.Second/t.unit) {
			return v, fmt.Errorf("%d times %v is no time of day", n, t.unit)
		}
		return topology.String(time.Unix(0, n*int64(t.unit)).UTC().Format(timeOfDayLayout)), nil
	case t.as == avroFloat:
		f, err := floatOf(v, 32)
		return topology.Float32(float32(f)), err
	case t.as == avroDouble:
		f, err := floatOf(v, 64)
		return topology.Float64(f), err
	}
	return v, nil
}

func fromAvroBytes(t *avroType, b []byte) (topology.Value, error) {
	switch {
	case t.logical == logicalDecimal:
		return decimalFrom(b, int64(t.scale))
	case t.logical == logicalBigDecimal:
		inner := avroReader{rest: b}
		digits, err := inner.bytes(t)
		scale, scaleErr := inner.long()
		if err != nil || scaleErr != nil || len(inner.rest) > 0 {
			return topology.Value{}, errors.New("a big-decimal is not its digits and its scale")
		}
		return decimalFrom(digits, scale)
	case t.logical == logicalUUID:
		return topology.String(uuid.UUID(b).String()), nil
	case t.as != avroString:
		return topology.Bytes(b), nil
	case !utf8.Valid(b):
		return topology.Value{}, fmt.Errorf("the string %.60q is no UTF-8", b)
	}
	return topology.String(string(b)), nil
}

func (r *avroReader) blocks(t *avroType) (none topology.Value, _ error) {
	start, err := r.begin()
	for err == nil {
		var count int64
		count, err = r.long()
		if count == 0 {
			break
		} else if count < 0 {
			_, err = r.long() // This is the block's size in bytes.
		}
		// A false count ends at the end of the payload. For items that take no bytes, the builder's size limit ends it.
		for left := uint64(max(count, -count)); left > 0 && err == nil; left-- {
			err = r.item(t)
		}
	}
	switch {
	case err != nil:
		return none, err
	case t.kind == avroMap:
		return r.endObject(start), nil
	}
	return r.endList(start), nil
}

func (r *avroReader) item(t *avroType) error {
	if t.kind == avroMap {
		key, err := r.read(&avroKey)
		if err == nil {
			err = r.add(key)
		}
		if err != nil {
			return err
		}
	}
	v, err := r.read(t.items)
	if err != nil {
		return err
	}
	return r.add(v)
}

var avroKey = avroType{kind: avroString, as: avroString}

func (r *avroReader) record(t *avroType) (none topology.Value, _ error) {
	start, err := r.begin()
	if err != nil {
		return none, err
	}
	r.items = append(r.items, t.layout...)
	skipping := r.skipping
	for i := range t.fields {
		field := &t.fields[i]
		r.skipping = skipping || field.slot == noSlot
		v, err := r.read(field.avroType)
		if err == nil && field.slot == noSlot {
			err = r.countSize(none)
		}
		if err != nil {
			return none, inMember(field.name, err)
		} else if field.slot != noSlot {
			r.items[start+2*field.slot+1] = v
		}
	}
	r.skipping = skipping
	err = r.countSize(r.items[start:]...)
	return r.endMap(start), err
}
