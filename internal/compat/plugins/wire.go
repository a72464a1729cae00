package plugins

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	lengthBytes = 4
	// maxReplyBytes limits a reply, both before and after it is decompressed.
	maxReplyBytes = 256 << 20
)

type request struct {
	ID     int32  `json:"id"`
	Method string `json:"method"`
	Args   any    `json:"args"`
}

type reply struct {
	ID     int32           `json:"id"`
	Result json.RawMessage `json:"result"`
	// Thrown describes what a plug-in has thrown.
	Thrown string `json:"error"`
	// err is why there is no reply.
	err error
}

// decode stores the result, unless result is nil.
func (r reply) decode(result any) error {
	switch {
	case r.err != nil:
		return r.err
	case r.Thrown != "":
		return fmt.Errorf("%.2000s", r.Thrown)
	case result == nil:
		return nil
	}
	return json.Unmarshal(r.Result, result)
}

func encodeMessage(v any) ([]byte, error) {
	message := bytes.NewBuffer(make([]byte, lengthBytes))
	// This level keeps no tables, which would cost more to allocate than a small message does to send.
	zipped, _ := gzip.NewWriterLevel(message, gzip.StatelessCompression) // The level is valid.
	if err := errors.Join(json.NewEncoder(zipped).Encode(v), zipped.Close()); err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(message.Bytes(), uint32(message.Len()-lengthBytes))
	return message.Bytes(), nil
}

func readReply(from io.Reader) (r reply, _ error) {
	var length uint32
	if err := binary.Read(from, binary.BigEndian, &length); err != nil {
		return r, err
	} else if length > maxReplyBytes {
		return r, fmt.Errorf("it has %d bytes, and the limit is %d", length, maxReplyBytes)
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, from, int64(length)); err != nil {
		return r, err
	}
	unzipped, err := gzip.NewReader(&body)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxReplyBytes)).Decode(&r)
	}
	if err != nil {
		// The error is not wrapped, since the end of a message is not the end of the pipe.
		return r, errors.New("it is no gzipped JSON within the limit: " + err.Error())
	}
	return r, nil
}
