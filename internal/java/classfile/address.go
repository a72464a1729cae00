package classfile

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// ErrNoWildcardAddress is the error for a class in which [ReplaceWildcardAddress] finds nothing to replace.
var ErrNoWildcardAddress = errors.New("it does not call new InetSocketAddress(port)")

const (
	socketAddress = "java/net/InetSocketAddress"
	takesPort     = "(I)V"
	takesHostPort = "(Ljava/lang/String;I)V"
)

// The instructions of the JVM that are used here.
const (
	opLdcW, opAload0, opIload1 = "\x13", "\x2a", "\x1b"
	opDup, opReturn            = "\x59", "\xb1"
	opInvokeSpecial, opNew     = "\xb7", "\xbb"
)

// ReplaceWildcardAddress returns a class that calls new subclass(port) where this one calls new InetSocketAddress(port).
// Only two operands of each call change, so the offsets of jumps, handlers and stack maps still hold.
func ReplaceWildcardAddress(data []byte, subclass string) ([]byte, error) {
	r := &reader{rest: data}
	header := r.take(8)
	constants := r.constants()
	if r.bad || !strings.HasPrefix(string(header), magic) {
		return nil, ErrMalformed
	}
	body := string(r.rest)
	oldNew, oldCall := opNew+constants.class(socketAddress)+opDup, opInvokeSpecial+constants.constructor(socketAddress, takesPort)
	newNew, newCall := opNew+constants.class(subclass)+opDup, opInvokeSpecial+constants.constructor(subclass, takesPort)
	// The port is loaded from a local variable, in one or two bytes, or from a field, in four.
	const maxLoad = 4
	replaced := []byte(body)
	for at := range len(body) {
		rest, found := strings.CutPrefix(body[at:], oldNew)
		if load := strings.Index(rest[:min(len(rest), maxLoad+len(oldCall))], oldCall); found && load > 0 {
			copy(replaced[at:], newNew+rest[:load]+newCall)
		}
	}
	if string(replaced) == body || len(constants) > math.MaxUint16 {
		return nil, ErrNoWildcardAddress
	}
	return slices.Concat(header, constants.encode(), replaced), nil
}

// HostAddress returns the class file of:
//
//	public class NAME extends InetSocketAddress {
//		public NAME(int port) { super("HOST", port); }
//	}
func HostAddress(name, host string) []byte {
	const java7, public, publicClass = "\x00\x00\x00\x33", 0x01, 0x21
	const maxStack, maxLocals = 3, 2
	p, none, one := pool{{}}, u2(0), u2(1)
	sized := func(content string) string { return none + u2(len(content)) + content }

	instructions := opAload0 + opLdcW + p.intern(stringTag, p.text(host)) + opIload1 +
		opInvokeSpecial + p.constructor(socketAddress, takesHostPort) + opReturn
	// The code has no exception handlers and no attributes.
	code := p.text("Code") + sized(u2(maxStack)+u2(maxLocals)+sized(instructions)+none+none)
	constructor := u2(public) + p.text("<init>") + p.text(takesPort) + one + code
	// The class has no interfaces, no fields, one method and no attributes.
	body := u2(publicClass) + p.class(name) + p.class(socketAddress) + none + none + one + constructor + none
	return slices.Concat([]byte(magic+java7), p.encode(), []byte(body))
}
