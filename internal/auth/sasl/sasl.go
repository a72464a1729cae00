// Package sasl implements Thrift's SASL negotiation, and the mechanisms PLAIN and DIGEST-MD5. As in Storm, it only
// authenticates: the frames that follow are neither signed nor encrypted. Start at [LogIn] and [Accept].
package sasl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// The names of the mechanisms.
const (
	Plain  = "PLAIN"
	Digest = "DIGEST-MD5"
	GSSAPI = "GSSAPI"
)

// Service is the SASL service name of Storm's servers.
const Service = "storm_thrift_server"

// Client computes the client's steps of one login. The first call gets a nil challenge.
type Client func(challenge []byte) (response []byte, done bool, err error)

// Server computes the server's steps of one login. The last call returns who has logged in.
type Server func(response []byte) (challenge []byte, who *Login, err error)

// Login holds an authenticated name and, in As, the name that the client asks to impersonate, if any.
type Login struct{ Name, As string }

type status byte

const (
	start status = iota + 1
	ok
	bad
	failed
	complete
)

const (
	// maxMessage is large enough for the largest Kerberos ticket of Active Directory.
	maxMessage = 64 << 10
	maxRounds  = 8
)

var errRounds = errors.New("the login does not come to an end")

func send(w io.Writer, s status, payload []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32([]byte{byte(s)}, uint32(len(payload))), payload...))
	return err
}

var errNotSASL = errors.New("the peer does not speak SASL; give both sides the same storm.thrift.transport")

func receive(r io.Reader) (status, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	s, size := status(head[0]), binary.BigEndian.Uint32(head[1:])
	if s < start || s > complete {
		return 0, nil, errNotSASL
	}
	if size > maxMessage {
		return 0, nil, fmt.Errorf("a SASL message of %d bytes is above the limit of %d", size, maxMessage)
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(r, payload); err != nil {
		return 0, nil, err
	}
	if s == bad || s == failed {
		return 0, nil, fmt.Errorf("the login is refused: %.300q", payload)
	}
	return s, payload, nil
}

// LogIn runs the client's side of the negotiation.
func LogIn(conn io.ReadWriter, mechanism string, step Client) error {
	response, done, err := step(nil)
	if err == nil {
		err = send(conn, start, []byte(mechanism))
	}
	for round := 0; err == nil && round < maxRounds; round++ {
		s := ok
		if done {
			s = complete
		}
		var challenge []byte
		if err = send(conn, s, response); err == nil {
			s, challenge, err = receive(conn)
		}
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the server hung up on a login by %s; has it the same storm.thrift.transport?", mechanism)
		}
		if err == nil && !done {
			response, done, err = step(challenge)
		}
		if err == nil && s == complete {
			if !done {
				return errors.New("the server has ended the login without proving itself")
			}
			return nil
		}
	}
	if err == nil {
		err = errRounds
	}
	return err
}

// Accept runs the server's side of the negotiation. offered must hold a new [Server] for each mechanism.
func Accept(conn io.ReadWriter, offered map[string]Server) (*Login, error) {
	who, err := accept(conn, offered)
	if errors.Is(err, errNotSASL) {
		_ = send(conn, failed, []byte(err.Error()))
	} else if err != nil {
		_ = send(conn, bad, []byte(err.Error()))
	}
	return who, err
}

func accept(conn io.ReadWriter, offered map[string]Server) (*Login, error) {
	s, mechanism, err := receive(conn)
	if err != nil {
		return nil, err
	}
	step := offered[string(mechanism)]
	if s != start || step == nil {
		// The client has already sent its first response. Closing with that unread would reset the connection, and lose
		// the error.
		_, _, _ = receive(conn)
		return nil, fmt.Errorf("this server takes %v, not %.40q", slices.Sorted(maps.Keys(offered)), mechanism)
	}
	for range maxRounds {
		_, response, err := receive(conn)
		if err != nil {
			return nil, err
		}
		challenge, who, err := step(response)
		if err != nil {
			return nil, err
		}
		if who != nil {
			return who, send(conn, complete, challenge)
		}
		if err := send(conn, ok, challenge); err != nil {
			return nil, err
		}
	}
	return nil, errRounds
}
