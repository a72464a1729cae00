package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

const errTooManyTries limitError = "the value fits too many branches of the schema's nested unions in part"

// An avroWriter writes one value in Avro's binary encoding.
type avroWriter struct {
	times *times
	// tries limits how many union branches may fail, because nested unions could take exponential time.
	tries int
}

func newAvroWriter(times *times, v topology.Value) *avroWriter {
	const leastTries = 1000
	return &avroWriter{times: times, tries: leastTries + v.Size()}
}

func (w *avroWriter) write(b []byte, t *avroType, v topology.Value) ([]byte, error) {
	switch {
	case t.kind == avroUnion:
		return w.union(b, t, v)
	case v.IsNull() != (t.kind == avroNull):
		return b, mismatch(v, t.name)
	}
	switch t.kind {
	case avroBoolean:
		flag, err := boolOf(v)
		if flag {
			return append(b, 1), err
		}
		return append(b, 0), err
	case avroInt, avroLong:
		n, err := w.integer(t, v)
		return binary.AppendVarint(b, n), err
	case avroFloat:
		f, err := floatOf(v, 32)
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(f))), err
	case avroDouble:
		f, err := floatOf(v, 64)
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(f)), err
	case avroString:
		text, err := textOf(v)
		return appendAvroBytes(b, text), err
	case avroBytes:
		content, err := toAvroBytes(t, v)
		return appendAvroBytes(b, content), err
	case avroFixed:
		content, err := toAvroBytes(t, v)
		if err == nil && len(content) != t.size {
			err = mismatch(v, fmt.Sprintf("%s, which has %d bytes", t.name, t.size))
		}
		return append(b, content...), err
	case avroEnum:
		i := slices.Index(t.symbols, v.String())
		if i < 0 || v.Kind() != topology.KindString {
			return b, mismatch(v, "symbol of "+t.name)
		}
		return binary.AppendVarint(b, int64(i)), nil
	case avroArray:
		return w.array(b, t, v)
	case avroMap:
		return w.entries(b, t, v)
	case avroRecord:
		return w.record(b, t, v)
	}
	return b, nil
}

func appendAvroBytes[T string | []byte](b []byte, content T) []byte {
	return append(binary.AppendVarint(b, int64(len(content))), content...)
}

func (w *avroWriter) integer(t *avroType, v topology.Value) (int64, error) {
	switch {
	case t.logical == logicalTimeOfDay:
		return timeOfDayOf(v, t.unit)
	case t.logical == logicalNone && t.kind == avroInt:
		return intOf(v, 32)
	case t.logical == logicalNone:
		return intOf(v, 64)
	}
	at, err := w.times.timeOf(v)
	switch {
	case err != nil:
		return 0, err
	case t.logical == logicalTimestamp:
		return toUnix(at, t.unit)
	case t.logical == logicalLocalTimestamp:
		return toUnix(w.times.toWallClock(at), t.unit)
	}
	// A date that was decoded is midnight in UTC, and one that was a text is midnight in the zone.
	for _, day := range []time.Time{at, w.times.toWallClock(at)} {
		if day.Unix()%secondsPerDay == 0 && day.Nanosecond() == 0 {
			return day.Unix() / secondsPerDay, nil
		}
	}
	return 0, mismatch(v, "date, since it has a time of day")
}

func timeOfDayOf(v topology.Value, unit time.Duration) (int64, error) {
	at, err := time.Parse(timeOfDayLayout, v.String())
	if err != nil {
		return 0, mismatch(v, "time of day, such as 12:30:00.250")
	}
	return toUnix(at.AddDate(1970, 0, 0), unit)
}

func toAvroBytes(t *avroType, v topology.Value) ([]byte, error) {
	switch {
	case t.logical == logicalNone || t.logical == logicalUUID && v.Kind() == topology.KindBytes:
		return bytesOf(v)
	case t.logical == logicalUUID:
		id, err := uuid.Parse(v.String())
		if err != nil {
			return nil, mismatch(v, "UUID")
		}
		return id[:], nil
	}
	decimal, err := connector.DecimalOf(v)
	if err != nil {
		return nil, err
	}
	digits, scale := decimal.Decimal()
	if t.logical == logicalBigDecimal {
		return binary.AppendVarint(appendAvroBytes(nil, twosComplement(digits, 0)), int64(scale)), nil
	}
	_, rest := digits.QuoRem(digits.Mul(digits, powerOfTen(t.scale)), powerOfTen(scale), new(big.Int))
	if rest.Sign() != 0 || digitCount(digits) > t.precision {
		return nil, mismatch(v, fmt.Sprintf("decimal of %d digits, %d of them after the point", t.precision, t.scale))
	}
	if t.kind == avroFixed {
		return twosComplement(digits, min(t.size, maxBytes)), nil
	}
	return twosComplement(digits, 0), nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (w *avroWriter) array(b []byte, t *avroType, v topology.Value) (_ []byte, err error) {
	if v.Kind() != topology.KindList {
		return b, mismatch(v, "list")
	} else if v.Len() > 0 {
		b = binary.AppendVarint(b, int64(v.Len()))
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		b, err = w.write(b, t.items, v.Index(i))
	}
	return append(b, 0), err
}

func (w *avroWriter) entries(b []byte, t *avroType, v topology.Value) ([]byte, error) {
	if v.Kind() != topology.KindMap {
		return b, mismatch(v, "map")
	} else if v.Len() > 0 {
		b = binary.AppendVarint(b, int64(v.Len()))
	}
	for key, member := range v.Entries() {
		name, err := textOf(key)
		if err == nil {
			b, err = w.write(appendAvroBytes(b, name), t.items, member)
		}
		if err != nil {
			return b, inMember(name, err)
		}
	}
	return append(b, 0), nil
}

func (w *avroWriter) record(b []byte, t *avroType, v topology.Value) (_ []byte, err error) {
	if v.Kind() != topology.KindMap {
		return b, mismatch(v, "map, which the record "+t.name+" needs")
	}
	for key, member := range v.Entries() {
		if !member.IsNull() && !slices.ContainsFunc(t.fields, func(f avroField) bool { return f.name == key.String() }) {
			return b, errNoSuchField(key, t.name)
		}
	}
	for i := range t.fields {
		field := &t.fields[i]
		if member, ok := memberOf(v, field.name); ok {
			b, err = w.write(b, field.avroType, member)
		} else {
			b, err = w.missing(b, field)
		}
		if err != nil {
			return b, inMember(field.name, err)
		}
	}
	return b, nil
}

func (w *avroWriter) missing(b []byte, field *avroField) ([]byte, error) {
	if field.encodedDefault != nil {
		encoded, err := field.encodedDefault()
		return append(b, encoded...), err
	}
	b, err := w.write(b, field.avroType, topology.Value{})
	if err != nil {
		err = errors.New("it is missing, and the schema has no default")
	}
	return b, err
}

// union writes v as the first branch that can hold it. It tries the branches whose type is closest to v's kind first.
func (w *avroWriter) union(b []byte, t *avroType, v topology.Value) (_ []byte, first error) {
	for near := range unrelated {
		for i, branch := range t.branches {
			if distanceOf(branch, v) != near {
				continue
			}
			written, err := w.write(binary.AppendVarint(b, int64(i)), branch, v)
			if err == nil {
				return written, nil
			}
			w.tries--
			if w.tries < 0 {
				return b, errTooManyTries
			} else if first == nil {
				first = err
			}
		}
	}
	if first == nil {
		first = mismatch(v, "branch of the union")
	}
	return b, first
}

// A distance ranks how well a type matches a value's kind. Lower is better.
type distance int

const (
	native distance = iota
	bothNumbers
	convertible
	unrelated
)

func distanceOf(t *avroType, v topology.Value) distance {
	switch {
	case isNative(t, v):
		return native
	case v.IsNull() || t.kind == avroNull:
		return unrelated
	}
	switch v.Kind() {
	case topology.KindInt32, topology.KindInt64, topology.KindBigInt, topology.KindFloat32, topology.KindFloat64, topology.KindDecimal:
		if t.logical == logicalDecimal || t.logical == logicalBigDecimal || t.logical == logicalNone && t.kind >= avroInt && t.kind <= avroDouble {
			return bothNumbers
		}
	}
	return convertible
}

// isNative reports whether t decodes to the kind of v.
func isNative(t *avroType, v topology.Value) bool {
	kind := v.Kind()
	switch t.logical {
	case logicalTimestamp, logicalLocalTimestamp, logicalDate:
		return kind == topology.KindTimestamp
	case logicalDecimal, logicalBigDecimal:
		return kind == topology.KindDecimal
	case logicalTimeOfDay, logicalUUID:
		return kind == topology.KindString
	}
	switch t.kind {
	case avroNull:
		return kind == topology.KindNull
	case avroBoolean:
		return kind == topology.KindBool
	case avroInt, avroLong:
		return kind == topology.KindInt32 || kind == topology.KindInt64 || kind == topology.KindBigInt
	case avroFloat:
		return kind == topology.KindFloat32
	case avroDouble:
		return kind == topology.KindFloat64
	case avroString, avroEnum:
		return kind == topology.KindString
	case avroBytes, avroFixed:
		return kind == topology.KindBytes
	case avroArray:
		return kind == topology.KindList
	}
	return kind == topology.KindMap
}
