package sasl

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

// Passwords looks up a user's password.
type Passwords func(name string) (password string, known bool)

// Check verifies a password. A wrong name and a wrong password take the same time and give the same error.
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

// PlainClient logs in by sending the password in the clear.
func PlainClient(who Login, password string) Client {
	return func([]byte) ([]byte, bool, error) {
		return []byte(who.As + "\x00" + who.Name + "\x00" + password), true, nil
	}
}

// PlainServer returns the server's step for one login by a [PlainClient].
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
