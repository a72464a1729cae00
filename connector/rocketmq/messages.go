package rocketmq

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/gale/gale/connector/source"
)

// These are the bits in the flags of a stored message, and the magic number of one with a long topic name.
const (
	compressed    = 1 << 0
	bornOnIPv6    = 1 << 4
	storedOnIPv6  = 1 << 5
	isBatch       = 1 << 6
	codecShift    = 8
	lz4Codec      = 1
	zstdCodec     = 2
	longTopicMark = 0xDAA320AB
)

// A message's properties are a series of names and values, each followed by its separator.
const afterName, afterValue = "\x01", "\x02"

// maxKeyAndTag leaves room, in 32 KiB of properties, for those that the broker adds.
const maxKeyAndTag = 32_000

// maxBody limits the size of a decompressed message. A pull also ends once its messages add up to this size.
const maxBody = 64 << 20

// cursor reads the fields of a message. Past the end it returns zeros, and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint64) (taken []byte) {
	c.short = c.short || n > uint64(len(c.rest))
	if !c.short {
		taken, c.rest = c.rest[:n:n], c.rest[n:]
	}
	return taken
}

func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) skipAddress(ipv6 bool) {
	c.take(4 + 4)
	if ipv6 {
		c.take(12)
	}
}

// decode parses the messages that a pull has returned. If a body cannot be decompressed, it reports that and keeps the
// stored bytes. Once the bodies add up to maxBody, it leaves the remaining messages for another pull, and whole is
// false.
func decode(data []byte, report func(error)) (records []source.Record, whole bool, _ error) {
	for all, size := (cursor{rest: data}), 0; len(all.rest) > 0; {
		if size >= maxBody {
			return records, false, nil
		}
		c := cursor{rest: all.take(all.number(4) - 4)}
		mark, sum := c.number(4), c.number(4)
		c.take(4 + 4) // queue, user's flag
		r := source.Record{Offset: int64(c.number(8))}
		c.take(8) // offset in the commit log
		flags := c.number(4)
		c.take(8) // producer's time
		c.skipAddress(flags&bornOnIPv6 != 0)
		r.Time = time.UnixMilli(int64(c.number(8)))
		c.skipAddress(flags&storedOnIPv6 != 0)
		c.take(4 + 8) // deliveries, transaction
		r.Value = c.take(c.number(4))
		if mark == longTopicMark {
			c.take(c.number(2))
		} else {
			c.take(c.number(1))
		}
		for property := range strings.SplitSeq(string(c.take(c.number(2))), afterValue) {
			switch name, value, _ := strings.Cut(property, afterName); name {
			case "KEYS":
				r.Key = []byte(value)
			case "TAGS":
				r.Tag = value
			}
		}
		switch {
		case c.short:
			return nil, false, errors.New("a message is cut short")
		case flags&isBatch != 0:
			return nil, false, errors.New("the topic has queue.type=BatchCQ, which the spout cannot read")
		case uint64(crc32.ChecksumIEEE(r.Value)&math.MaxInt32) != sum:
			report(fmt.Errorf("the message at offset %d does not match its checksum, and is emitted as it is stored", r.Offset))
		case flags&compressed != 0:
			if body, err := decompress(r.Value, flags>>codecShift&7); err != nil {
				report(fmt.Errorf("the message at offset %d is emitted as it is stored, since it cannot be unpacked: %w", r.Offset, err))
			} else {
				r.Value = body
			}
		}
		records, size = append(records, r), size+len(r.Value)
	}
	return records, true, nil
}

func decompress(packed []byte, codec uint64) (body []byte, err error) {
	var r io.Reader = bytes.NewReader(packed)
	switch codec {
	case lz4Codec:
		r = lz4.NewReader(r)
	case zstdCodec:
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		r = z
	default:
		r, err = zlib.NewReader(r)
		if err != nil {
			return nil, err
		}
	}
	body, err = io.ReadAll(io.LimitReader(r, maxBody+1))
	if len(body) > maxBody {
		return nil, errors.New("it is above 64 MiB")
	}
	return body, err
}

// encode returns a message in the form that it has within a batch.
func encode(key, tag string, body []byte) ([]byte, error) {
	var properties string
	for _, p := range [][2]string{{"KEYS", key}, {"TAGS", tag}} {
		if strings.ContainsAny(p[1], afterName+afterValue) {
			return nil, errors.New("a key or a tag cannot hold the bytes 1 and 2")
		} else if p[1] != "" {
			properties += p[0] + afterName + p[1] + afterValue
		}
	}
	size := 5*4 + len(body) + 2 + len(properties)
	if len(key)+len(tag) > maxKeyAndTag || size > maxFrame-4096 {
		return nil, errors.New("a message can have 32,000 bytes of key and tag, and less than 16 MiB in all")
	}
	m := binary.BigEndian.AppendUint32(make([]byte, 0, size), uint32(size))
	m = append(m, make([]byte, 3*4)...) // The broker sets the mark and the checksum. The user's flag is 0.
	m = append(binary.BigEndian.AppendUint32(m, uint32(len(body))), body...)
	return append(binary.BigEndian.AppendUint16(m, uint16(len(properties))), properties...), nil
}
