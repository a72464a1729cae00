package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/gale/gale/internal/auth/sasl"
)

const (
	opSASL = 102
	// maxLoginReply bounds a reply before the login has ended, and maxLoginRounds the number of those replies.
	maxLoginReply  = 64 << 10
	maxLoginRounds = 8
)

var (
	errLoginRefused = errors.New("the server refuses it")
	errNoChallenge  = errors.New("the server has no SASL, or has refused the login and stays connected")
)

// saslConn logs in between the server's answer to the handshake and the library's reading of that answer.
//
// The library has no SASL, and ZooKeeper takes a login only on an open session. Until the library has read the answer
// it sends nothing, so no request can go out before the login. If that fails, the library sees a failed handshake, and
// tries the next server.
type saslConn struct {
	net.Conn
	step sasl.Client
	// first is the response with which the login begins.
	first []byte
	// ended is told how the login has ended.
	ended func(error)
	// answer holds what the library has not yet read of the answer. It is nil until the login has succeeded.
	answer *bytes.Reader
}

func (c *saslConn) Read(buf []byte) (int, error) {
	if c.answer == nil {
		answer, err := readLoginReply(c.Conn)
		if err != nil {
			return 0, err
		}
		if grantsSession(answer) {
			err = exchangeTokens(c.Conn, c.step, c.first)
			c.ended(err)
		}
		if err != nil {
			return 0, err
		}
		c.answer = bytes.NewReader(withLength(answer))
	}
	if c.answer.Len() > 0 {
		return c.answer.Read(buf)
	}
	return c.Conn.Read(buf)
}

// grantsSession reports whether the session id, which follows the protocol's version and the time-out, is not zero.
func grantsSession(answer []byte) bool {
	return len(answer) >= 16 && binary.BigEndian.Uint64(answer[8:]) != 0
}

func withLength(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func readLoginReply(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxLoginReply {
		return nil, fmt.Errorf("a reply of %d bytes is above the limit of %d", size, maxLoginReply)
	}
	reply := make([]byte, size)
	_, err := io.ReadFull(r, reply)
	return reply, err
}

func exchangeTokens(conn io.ReadWriter, step sasl.Client, response []byte) error {
	done := false
	for range maxLoginRounds {
		challenge, err := sendToken(conn, response)
		switch {
		case err != nil || done:
			return err
		case len(challenge) == 0:
			return errNoChallenge
		}
		response, done, err = step(challenge)
		if err != nil || done && response == nil {
			return err
		}
	}
	return errors.New("the login does not come to an end")
}

// sendToken makes one SASL request, and returns the server's token.
func sendToken(conn io.ReadWriter, token []byte) ([]byte, error) {
	// The request's id is 0, which the library never uses.
	request := append(binary.BigEndian.AppendUint32(make([]byte, 4), opSASL), withLength(token)...)
	if _, err := conn.Write(withLength(request)); err != nil {
		return nil, err
	}
	// The reply has the request's id, a transaction id, an error code, and the token with its length.
	const codeAt, tokenAt = 12, 20
	reply, err := readLoginReply(conn)
	switch {
	case errors.Is(err, io.EOF): // Older servers refuse a login by hanging up.
		return nil, errLoginRefused
	case err != nil:
		return nil, err
	case len(reply) < tokenAt || binary.BigEndian.Uint32(reply[codeAt:]) != 0:
		return nil, errLoginRefused
	}
	return reply[tokenAt:], nil
}
