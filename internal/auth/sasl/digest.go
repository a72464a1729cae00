package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// directives are the name=value pairs of a DIGEST-MD5 message (RFC 2831).
type directives map[string]string

// parseDirectives skips malformed pairs. The login then fails because a directive is missing.
func parseDirectives(message []byte) directives {
	d := directives{}
	for rest := string(message); rest != ""; {
		name, after, _ := strings.Cut(rest, "=")
		var value strings.Builder
		quoted, end := false, 0
		for ; end < len(after) && (quoted || after[end] != ','); end++ {
			switch c := after[end]; {
			case c == '"':
				quoted = !quoted
			case c == '\\' && quoted && end+1 < len(after):
				end++
				value.WriteByte(after[end])
			case quoted || c > ' ':
				value.WriteByte(c)
			}
		}
		d[strings.ToLower(strings.Trim(name, ", \t\r\n"))], rest = value.String(), after[end:]
	}
	return d
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// latin1 converts text to ISO 8859-1 if it can, since the RFC hashes it in that form.
func latin1(text string) string {
	var narrow []byte
	for _, r := range text {
		if r > 0xff {
			return text
		}
		narrow = append(narrow, byte(r))
	}
	return string(narrow)
}

// responseDigest computes the client's response if method is AUTHENTICATE, and the server's rspauth if it is empty.
func (d directives) responseDigest(password, method string) string {
	secret := md5.Sum([]byte(latin1(d["username"]) + ":" + latin1(d["realm"]) + ":" + latin1(password)))
	session := string(secret[:]) + ":" + d["nonce"] + ":" + d["cnonce"]
	if as, ok := d["authzid"]; ok {
		session += ":" + as
	}
	hash := func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }
	return hash(hash(session) + ":" + d["nonce"] + ":00000001:" + d["cnonce"] + ":auth:" + hash(method+":"+d["digest-uri"]))
}

func equalConstantTime(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

// DigestClient logs in at uri, which is SERVICE/HOST. It checks that the server knows the password too.
func DigestClient(who Login, password, uri string) Client {
	var sent directives
	begun := false
	return func(challenge []byte) ([]byte, bool, error) {
		got := parseDirectives(challenge)
		switch {
		case !begun:
			begun = true
			return nil, false, nil
		case sent != nil && !equalConstantTime(got["rspauth"], sent.responseDigest(password, "")):
			return nil, false, errors.New("the server does not know the password")
		case sent != nil:
			return nil, true, nil
		case got["nonce"] == "" || got["qop"] != "" && !slices.Contains(strings.Split(got["qop"], ","), "auth"):
			return nil, false, errors.New("the server's challenge has no nonce, or does not offer the protection auth")
		}
		sent = directives{"username": who.Name, "realm": got["realm"], "nonce": got["nonce"], "cnonce": rand.Text(), "digest-uri": uri}
		if who.As != "" {
			sent["authzid"] = who.As
		}
		response := "charset=utf-8,nc=00000001,qop=auth,response=" + sent.responseDigest(password, "AUTHENTICATE")
		for name, value := range sent {
			response += "," + name + "=" + quote(value)
		}
		return []byte(response), false, nil
	}
}

// DigestServer returns the server's steps for one login by a [DigestClient].
func DigestServer(passwords Passwords) Server {
	var nonce string
	return func(response []byte) ([]byte, *Login, error) {
		if nonce == "" {
			nonce = rand.Text()
			return []byte(`realm="storm",nonce="` + nonce + `",qop="auth",charset=utf-8,algorithm=md5-sess`), nil, nil
		}
		got := parseDirectives(response)
		if got["nonce"] != nonce || got["cnonce"] == "" || got["username"] == "" || !strings.HasPrefix(got["digest-uri"], Service+"/") {
			return nil, nil, errors.New("the response is not one to this challenge")
		}
		password, known := passwords(got["username"])
		if !equalConstantTime(got["response"], got.responseDigest(password, "AUTHENTICATE")) || !known {
			return nil, nil, wrongLogin(got["username"])
		}
		return []byte("rspauth=" + got.responseDigest(password, "")), &Login{Name: got["username"], As: got["authzid"]}, nil
	}
}
