package sasl

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

// Passwords returns that of a user, if there is such a user.
type Passwords func(name string) (password string, known bool)

// Check takes the same time, and gives the same error, for a wrong name as for a wrong password.
func (p Passwords) Check(name, password string) error {
	want, known := p(name)
	a, b := sha256.Sum256([]byte(want)), sha256.Sum256([]byte(password))
	if subtle.ConstantTimeCompare(a[:], b[:]) != 1 || !known {
		return wrongLogin(name)
	}
	return nil
}

func wrongLogin(name string) error {
	return fmt.Errorf("%.40q is unknown, or has another password", name)
}

// PlainClient sends the password as it is.
func PlainClient(who Login, password string) Client {
	return func([]byte) ([]byte, bool, error) {
		return []byte(who.As + "\x00" + who.Name + "\x00" + password), true, nil
	}
}

// PlainServer is the other side of [PlainClient].
func PlainServer(passwords Passwords) Server {
	return func(response []byte) ([]byte, *Login, error) {
		parts := strings.Split(string(response), "\x00")
		if len(parts) != 3 || parts[1] == "" {
			return nil, nil, errors.New("PLAIN takes a name and a password")
		}
		if err := passwords.Check(parts[1], parts[2]); err != nil {
			return nil, nil, err
		}
		return nil, &Login{Name: parts[1], As: parts[0]}, nil
	}
}
