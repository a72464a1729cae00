package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// CertificateCaller returns the caller whose client certificate a connection has verified, or else an anonymous one.
func CertificateCaller(state tls.ConnectionState) Caller {
	if len(state.VerifiedChains) == 0 {
		return Caller{}
	}
	leaf := state.VerifiedChains[0][0]
	return Caller{Principal: javaSubjectDN(leaf.RawSubject), CommonName: leaf.Subject.CommonName}
}

// javaSubjectDN formats a subject as Java's getSubjectDN does, since Storm's lists of users have that form: CN=alice,
// O="Shop, Inc."
func javaSubjectDN(subject []byte) string {
	var sequence pkix.RDNSequence
	_, _ = asn1.Unmarshal(subject, &sequence) // It cannot fail, since the certificate has been parsed.
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var pairs []string
		for _, attribute := range set {
			value, id := fmt.Sprint(attribute.Value), attribute.Type.String()
			if strings.ContainsAny(value, ",+=\n<>#;\\\"") || strings.TrimSpace(value) != value || strings.Contains(value, "  ") {
				value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
			}
			pairs = append(pairs, cmp.Or(keyword(id), "OID."+id)+"="+value)
		}
		parts = append(parts, strings.Join(pairs, " + "))
	}
	return strings.Join(parts, ", ")
}

func keyword(id string) string {
	return map[string]string{
		"2.5.4.3": "CN", "2.5.4.4": "SURNAME", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
		"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "T", "2.5.4.42": "GIVENNAME", "1.2.840.113549.1.9.1": "EMAILADDRESS",
		"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}[id]
}
