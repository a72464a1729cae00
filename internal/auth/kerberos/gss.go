package kerberos

import (
	"bytes"
	"encoding/asn1"
	"errors"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// An initial token starts with the object identifier of its mechanism. In Kerberos, the token id of an AP-REQ follows.
const (
	requestStart = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01\x00"
	spnegoStart  = "\x06\x06\x2b\x06\x01\x05\x05\x02"
)

func encodeRequest(request messages.APReq) ([]byte, error) {
	inner, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(asn1.RawValue{Class: asn1.ClassApplication, IsCompound: true, Bytes: append([]byte(requestStart), inner...)})
}

func contentOf(token []byte) []byte {
	var outer asn1.RawValue
	_, _ = asn1.Unmarshal(token, &outer) // Malformed input gives no content, which matches no known start.
	return outer.Bytes
}

// decodeRequest parses a Kerberos token, or an SPNEGO token (RFC 4178) that wraps one.
func decodeRequest(token []byte) (request messages.APReq, _ error) {
	content := contentOf(token)
	if offer, ok := bytes.CutPrefix(content, []byte(spnegoStart)); ok {
		var first struct {
			Mechanisms []asn1.ObjectIdentifier `asn1:"explicit,tag:0"`
			Flags      asn1.BitString          `asn1:"explicit,optional,tag:1"`
			Token      []byte                  `asn1:"explicit,optional,tag:2"`
		}
		_, _ = asn1.UnmarshalWithParams(offer, &first, "explicit,tag:0")
		content = contentOf(first.Token)
	}
	inner, ok := bytes.CutPrefix(content, []byte(requestStart))
	if !ok || request.Unmarshal(inner) != nil {
		return request, errors.New("the token holds no Kerberos ticket")
	}
	return request, nil
}

// A session signs the two messages in which SASL negotiates the security layer (RFC 4752).
type session struct {
	key      types.EncryptionKey
	sequence uint64
}

type side struct {
	flags byte
	usage uint32
}

var (
	initiator = side{0, keyusage.GSSAPI_INITIATOR_SEAL}
	acceptor  = side{1, keyusage.GSSAPI_ACCEPTOR_SEAL}
)

// noSecurityLayer is the bit for the quality of protection "auth". Three bytes of buffer size follow it, and then the
// name to impersonate.
const noSecurityLayer = 1

func (s session) wrap(name string, from side) ([]byte, error) {
	token := gssapi.WrapToken{Flags: from.flags, SndSeqNum: s.sequence, Payload: append([]byte{noSecurityLayer, 0, 0, 0}, name...)}
	if err := token.SetCheckSum(s.key, from.usage); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

func (s session) unwrap(message []byte, from side) ([]byte, error) {
	var token gssapi.WrapToken
	if token.Unmarshal(message, from == acceptor) == nil && len(token.Payload) >= 4 {
		// The library's error is dropped, since it would reveal the right checksum.
		if valid, _ := token.Verify(s.key, from.usage); valid {
			return token.Payload, nil
		}
	}
	return nil, errors.New("the peer's message is not signed with the ticket's key, which must be one of AES")
}
