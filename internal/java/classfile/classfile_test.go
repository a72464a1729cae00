package classfile

import (
	"slices"
	"testing"
)

// small has a long and a text among its constants, an interface, no field, and a static method with one attribute.
const small = "\xca\xfe\xba\xbe\x00\x00\x00\x34" + "\x00\x04\x05\x00\x00\x00\x00\x00\x00\x00\x07\x01\x00\x03run" +
	"\x00\x21\x00\x00\x00\x00" + "\x00\x01\x00\x03" + "\x00\x00" + "\x00\x01\x00\x08\x00\x03\x00\x03\x00\x01\x00\x03\x00\x00\x00\x02ab"

func FuzzMethods(f *testing.F) {
	for n := range len(small) + 1 {
		f.Add([]byte(small[:n]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		methods, err := Methods(data)
		const leastMethodBytes = 8
		switch text := string(data); {
		case text == small && !slices.Equal(methods, []Method{{Name: "run", Static: true}}):
			t.Fatalf("the class has %v, %v", methods, err)
		case len(text) < len(small) && text == small[:len(text)] && err == nil:
			t.Fatal("a class that is cut short was accepted")
		case len(methods)*leastMethodBytes > len(data):
			t.Fatalf("%d methods in %d bytes", len(methods), len(data))
		}
	})
}

func FuzzReplaceWildcardAddress(f *testing.F) {
	constants := pool{{}}
	call := opNew + constants.class(socketAddress) + opDup + opIload1 + opInvokeSpecial + constants.constructor(socketAddress, takesPort)
	binding := small[:8] + string(constants.encode()) + call
	f.Add([]byte(binding))
	f.Add([]byte(small))
	f.Add(HostAddress("Other", "localhost"))
	f.Fuzz(func(t *testing.T, data []byte) {
		replaced, err := ReplaceWildcardAddress(data, "Bound")
		if text := string(data); text == binding && err != nil || text == small && err == nil {
			t.Fatalf("%q gave %v", data, err)
		}
		if _, again := ReplaceWildcardAddress(replaced, "Bound"); string(data) == binding && again == nil {
			t.Fatal("a wildcard address is left")
		}
	})
}
