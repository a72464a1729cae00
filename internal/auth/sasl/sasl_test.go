package sasl

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

// The example of RFC 2831, section 4.
func TestDigestGivesTheProofsOfTheRFC(t *testing.T) {
	d := parseDirectives([]byte(`charset=utf-8, username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,` +
		`cnonce="OA6MHXh6VqTrRk",digest-uri="imap/elwood.innosoft.com",qop=auth`))
	if client, server := d.responseDigest("secret", "AUTHENTICATE"), d.responseDigest("secret", ""); client != "d388dad90d4bbd760a152321f2143af7" || server != "ea40f60335c427b5527b84dbabcdfffd" {
		t.Errorf("got %s and %s", client, server)
	}
}

const oddName = `é "x",\`

func onlyOne(name string) (string, bool) {
	if name != oddName {
		return "", false
	}
	return "风暴", true
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	for _, c := range []struct {
		name, password string
		admitted       bool
	}{{oddName, "风暴", true}, {oddName, "wrong", false}, {"stranger", "", false}} {
		who := Login{c.name, "bob"}
		for mechanism, sides := range map[string]struct {
			Client
			Server
		}{
			Plain:  {PlainClient(who, c.password), PlainServer(onlyOne)},
			Digest: {DigestClient(who, c.password, Service+"/host"), DigestServer(onlyOne)},
		} {
			var got *Login
			var challenge []byte
			var err error
			for round := 0; got == nil && err == nil && round < maxRounds; round++ {
				response, _, _ := sides.Client(challenge)
				challenge, got, err = sides.Server(response)
			}
			if (err == nil) != c.admitted || c.admitted && *got != who {
				t.Errorf("%s as %+v: %v, %v", mechanism, c, got, err)
			}
		}
	}
}

func scripted(input []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(input), io.Discard}
}

func TestAServerMustProveItself(t *testing.T) {
	var script bytes.Buffer
	_ = send(&script, ok, []byte(`nonce="n"`))
	_ = send(&script, complete, []byte("rspauth=0"))
	if err := LogIn(scripted(script.Bytes()), Digest, DigestClient(Login{Name: "a"}, "b", "c/d")); err == nil || !strings.Contains(err.Error(), "does not know") {
		t.Errorf("got %v", err)
	}
}

func FuzzAccept(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x0aDIGEST-MD5\x02\x00\x00\x00\x00\x02\x00\x00\x00\x09nonce=\"\\\""))
	f.Add([]byte("\x01\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if who, err := Accept(scripted(input), map[string]Server{Digest: DigestServer(onlyOne)}); err == nil {
			t.Errorf("%v got in without seeing the challenge", who)
		}
	})
}
