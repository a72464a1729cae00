package pacemaker

import (
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/conf"
)

// The blobs of a login begin with the 16-bit codes of Storm's Netty messages.
const (
	challengeRequestCode = "\xff\x36" // -202
	tokenCode            = "\xfe\x0c" // -500
)

const (
	digestMethod   = "DIGEST"
	kerberosMethod = "KERBEROS"
	maxLoginRounds = 8
)

// loginSteps returns the client's steps for the server on a host, or nil if the servers need no login.
func loginSteps(ctx context.Context, cfg conf.Config, host string) (sasl.Client, error) {
	switch conf.PacemakerAuthMethod.Get(cfg) {
	case digestMethod:
		section, err := jaas.Require(cfg, jaas.PacemakerDigest)
		if err == nil && (section["username"] == "" || section["password"] == "") {
			err = errors.New("the JAAS section " + jaas.PacemakerDigest + " needs a username and a password")
		}
		// The server checks only the password, which it derives in this way. Its SASL service has no name.
		secret := fmt.Appendf(nil, "%x", sha512.Sum512([]byte(section["username"]+":"+section["password"])))
		return sasl.DigestClient(sasl.Login{Name: "gale"}, base64.StdEncoding.EncodeToString(secret), "null/default"), err
	case kerberosMethod:
		section, err := jaas.Require(cfg, jaas.PacemakerClient)
		if err == nil {
			err = kerberos.Check(section)
		}
		return kerberos.Client(ctx, section, cmp.Or(section["serviceName"], "pacemaker")+"/"+strings.ToLower(host), ""), err
	}
	return nil, nil
}

func tokenMessage(token []byte) message {
	if token == nil {
		return message{controlMessage, messageData{Blob: []byte(challengeRequestCode)}}
	}
	return message{saslToken, messageData{Blob: appendSized([]byte(tokenCode), token)}}
}

func logIn(conn io.ReadWriter, step sasl.Client) error {
	response, done, err := step(nil)
	for round := 0; err == nil && round < maxLoginRounds; round++ {
		var reply message
		if err = send(conn, tokenMessage(response)); err == nil {
			reply, err = receive(conn)
		}
		const tokenAt = len(tokenCode) + 4
		switch {
		case err == nil && done:
			return nil
		case errors.Is(err, io.EOF) || err == nil && (reply.Type != saslToken || len(reply.Data.Blob) < tokenAt):
			return errRefused
		case err != nil:
			return err
		}
		response, done, err = step(reply.Data.Blob[tokenAt:])
		if done && response == nil {
			return err
		}
	}
	return cmp.Or(err, errRefused)
}

var errRefused = fmt.Errorf("it refuses the login; give both sides the same %s, and check the JAAS section %s, or %s and the server's nimbus.daemon.user",
	conf.PacemakerAuthMethod.Name, jaas.PacemakerDigest, jaas.PacemakerClient)
