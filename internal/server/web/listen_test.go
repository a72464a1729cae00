package web

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestListenNamesTheKeyThatIsWrong(t *testing.T) {
	taken, err := Listen("127.0.0.1", 0, "ui.port")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for host, want := range map[string]string{"127.0.0.1": "change ui.port", "not a host": "ui.host"} {
		if _, err := Listen(host, taken.Addr().(*net.TCPAddr).Port, "ui.port"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", host, err, want)
		}
	}
}
