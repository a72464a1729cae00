package pacemaker

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/gale/gale/internal/thrift"
)

// A messageType is Storm's HBServerMessageType. The type of a reply is that of its request plus one.
type messageType int32

const (
	listPulses     messageType = 8
	getPulse       messageType = 10
	deletePulses   messageType = 12
	controlMessage messageType = 16
	saslToken      messageType = 17
	notAuthorized  messageType = 18
)

// maxMessage bounds a reply. Storm's own default limit is 10 MiB.
const maxMessage = 64 << 20

// A message is Storm's HBMessage.
type message struct {
	Type messageType `thrift:"1"`
	Data messageData `thrift:"2,optional"`
}

// messageData is a union, of which a reply may have no member.
type messageData struct {
	Path  string `thrift:"1,optional"`
	Pulse struct {
		Details []byte `thrift:"2,optional"`
	} `thrift:"2,optional"`
	Nodes struct {
		Names []string `thrift:"1,optional"`
	} `thrift:"5,optional"`
	Blob []byte `thrift:"7,optional"`
}

func send(w io.Writer, m message) error {
	data, err := thrift.Marshal(m)
	if err == nil {
		_, err = w.Write(appendSized(nil, data))
	}
	return err
}

func appendSized(to, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(data))), data...)
}

func receive(r io.Reader) (m message, _ error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return m, err
	}
	if size > maxMessage {
		return m, fmt.Errorf("a reply of %d bytes is above the limit of %d", size, maxMessage)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err == nil {
		err = thrift.Unmarshal(data, &m)
	}
	return m, err
}
