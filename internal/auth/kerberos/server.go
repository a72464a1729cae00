package kerberos

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/gale/gale/internal/auth/sasl"
)

const (
	maxSkew = 5 * time.Minute
	// maxAuthenticators bounds one generation of the replay cache, and so the logins within twice maxSkew.
	maxAuthenticators = 1 << 20
)

// Service verifies clients' tickets against a keytab. It does not contact the KDC.
type Service struct {
	keytab string
	// name is nil if any principal in the keytab is accepted.
	name *types.PrincipalName
}

// NewService returns the service of one principal or, for "*", of every principal in the keytab.
func NewService(principal, keytab string) (*Service, error) {
	keys, err := loadKeytab(keytab)
	if err != nil || principal == "*" {
		return &Service{keytab: keytab}, err
	}
	name, _, _ := strings.Cut(principal, "@")
	for _, entry := range keys.Entries {
		if strings.Join(entry.Principal.Components, "/") == name {
			return &Service{keytab, new(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name))}, nil
		}
	}
	return nil, fmt.Errorf("the keytab %s has no key of the principal %q", keytab, principal)
}

// Verify checks a client's initial token, and returns the client's principal.
func (s *Service) Verify(token []byte, from netip.Addr) (string, error) {
	request, err := s.verify(token, from)
	return principalOf(request), err
}

// principalOf takes the name from the ticket, since the library does not check the realm that the client claims in its
// authenticator.
func principalOf(request messages.APReq) string {
	part := request.Ticket.DecryptedEncPart
	return part.CName.PrincipalNameString() + "@" + part.CRealm
}

// verify reads the keytab each time, so that a new key takes effect.
func (s *Service) verify(token []byte, from netip.Addr) (request messages.APReq, err error) {
	defer recoverPanic(&err)
	keys, err := loadKeytab(s.keytab)
	if err != nil {
		return request, err
	}
	request, err = decodeRequest(token)
	if err != nil {
		return request, err
	}
	if valid, err := request.Verify(keys, maxSkew, types.HostAddressFromNetIP(net.IP(from.AsSlice())), s.name); !valid || err != nil {
		return request, fmt.Errorf("the Kerberos ticket is refused: %w", cmp.Or(err, errors.New("it is not valid")))
	}
	return request, usedAuthenticators.add(request.EncryptedAuthenticator.Cipher)
}

// usedAuthenticators is shared by the whole process, since all of its ports accept the same principal.
var usedAuthenticators replayCache

// replayCache remembers each authenticator for at least as long as its time stamp is acceptable. It drops old ones a
// generation at a time.
type replayCache struct {
	mu           sync.Mutex
	newer, older map[[sha256.Size]byte]bool
	rotatedAt    time.Time
}

func (r *replayCache) add(authenticator []byte) error {
	sum := sha256.Sum256(authenticator)
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.rotatedAt) > 2*maxSkew {
		r.older = r.newer
		r.newer = map[[sha256.Size]byte]bool{}
		r.rotatedAt = time.Now()
	}
	if r.newer[sum] || r.older[sum] {
		return errors.New("this Kerberos token has been used before")
	}
	if len(r.newer) >= maxAuthenticators {
		return errors.New("too many Kerberos logins; try again later")
	}
	r.newer[sum] = true
	return nil
}

// Server returns the server's steps for one connection from a [Client].
func (s *Service) Server(from netip.Addr) sasl.Server {
	var with session
	var principal string
	return func(response []byte) ([]byte, *sasl.Login, error) {
		if principal != "" {
			choice, err := with.unwrap(response, initiator)
			if err != nil || choice[0] != noSecurityLayer {
				return nil, nil, cmp.Or(err, errors.New("this server has only the protection auth"))
			}
			return nil, &sasl.Login{Name: principal, As: string(choice[4:])}, nil
		}
		request, err := s.verify(response, from)
		if err != nil {
			return nil, nil, err
		}
		if request.APOptions.At(flags.APOptionMutualRequired) == 1 {
			return nil, nil, errors.New("ask for no mutual authentication, as Storm's clients do not: the next message proves the server")
		}
		principal = principalOf(request)
		with = session{request.Authenticator.SubKey, uint64(uint32(request.Authenticator.SeqNumber))}
		if with.key.KeyValue == nil {
			with.key = request.Ticket.DecryptedEncPart.Key
		}
		offer, err := with.wrap("", acceptor)
		return offer, nil, err
	}
}

func loadKeytab(path string) (_ *keytab.Keytab, err error) {
	defer recoverPanic(&err)
	data, err := os.ReadFile(keytabPath(path))
	if err != nil {
		return nil, fmt.Errorf("keytab: %w", err)
	}
	keys := keytab.New()
	// The library's error is dropped, since it quotes the secret content of the file.
	if keys.Unmarshal(data) != nil {
		return nil, fmt.Errorf("%s is no keytab", path)
	}
	return keys, nil
}
