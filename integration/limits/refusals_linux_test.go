package limits

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// rawCall announces a frame of this size, sends the start of a submit with these bytes for its arguments, and returns the reply.
func (d daemon) rawCall(size uint32, arguments string) string {
	const header = "\x80\x01\x00\x01\x00\x00\x00\x0esubmitTopology\x00\x00\x00\x01"
	conn := d.dial(nimbusAddress)
	call := header + arguments + strings.Repeat("\x00", 300)
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, max(size, uint32(len(call)))), call...))
	fixture.Check(d, err)
	fixture.Check(d, conn.(*net.TCPConn).CloseWrite())
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

// rawHTTP sends a request with a body of this many bytes, and returns the reply, which may come before the body's end.
func (d daemon) rawHTTP(address, request string, body int64) string {
	conn := d.dial(address)
	go func() {
		head := fmt.Sprintf("%s\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", request, body)
		_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(head+`"`), io.LimitReader(letters{}, max(body-1, 0))))
	}()
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

type letters struct{}

func (letters) Read(p []byte) (int, error) { return copy(p, strings.Repeat("a", len(p))), nil }

func TestRefusalsUnderACapOnMemory(t *testing.T) {
	gale := fixture.ShippedGale(t)
	fixture.Sandbox(t, func() {
		// The cap on memory is in KiB. A daemon that allocated any of the sizes announced below would die of it.
		d := startDaemon(t, gale, "-d 262144", "-c", "gale.nimbus.max.upload.mb=8")
		small := jarOf(t, zip.Store, strings.NewReader(""))
		submit := func(components int, jar []byte, settings string) string {
			return fmt.Sprint(d.submit("big", components, jar, settings))
		}
		for _, c := range []struct{ what, reply, want string }{
			{"a frame", d.rawCall(1<<31-1, ""), "nimbus.thrift.max_buffer_size"},
			{"a text", d.rawCall(0, "\x0b\x00\x01\x7f\xff\xff\xff"), "bad arguments"},
			{"a map", d.rawCall(0, "\x0c\x00\x04\x0d\x00\x01\x0b\x0c\x7f\xff\xff\xff"), "bad arguments"},
			{"nested structs", d.rawCall(0, strings.Repeat("\x0c\x00\x63", 300_000)), "bad arguments"},
			{"a jar", submit(1, jarOf(t, zip.Store, io.LimitReader(zeros{}, 9<<20)), "{}"), "gale.nimbus.max.upload.mb"},
			{"a jar's content", submit(1, jarOf(t, zip.Deflate, io.LimitReader(zeros{}, 320<<20)), "{}"), "jar is refused"},
			{"nested settings", submit(1, small, `{"a":`+strings.Repeat("[", 400_000)+strings.Repeat("]", 400_000)+"}"), "dep"},
			{"tasks", submit(2, small, `{"topology.tasks": 2000000000}`), "passes the limit"},
			{"components", submit(70_000, small, "{}"), "nimbus.thrift.max_buffer_size"},
			{"the UI's body", d.rawHTTP(uiAddress, "POST /api/v1/topology/big-1-1/logconfig HTTP/1.1", 1<<30), "JSON of up to"},
			{"the UI's header", d.rawHTTP(uiAddress, "GET /"+strings.Repeat("a", 1<<20)+" HTTP/1.1", 0), "431"},
			{"DRPC's body", d.rawHTTP(drpcAddress, "POST /drpc/f HTTP/1.1", 1<<30), "drpc.max_buffer_size"},
		} {
			if !strings.Contains(c.reply, c.want) {
				t.Errorf("%s: the refusal lacks %q: %.300q", c.what, c.want, c.reply)
			}
		}
		fixture.Check(t, d.submit("usual", 2, small, "{}"))
	})
}

func TestIdleAndSlowClientsStarveNoOther(t *testing.T) {
	gale := fixture.ShippedGale(t)
	fixture.Sandbox(t, func() {
		// Each of the two groups of clients alone has more connections than the daemon has descriptors.
		d := startDaemon(t, gale, "-n 2048")
		for address, opening := range map[string]string{nimbusAddress: "\x00\x0f\x00\x00\x80\x01", uiAddress: "GET / HT"} {
			for i := range 2100 {
				if conn := d.dial(address); i%2 == 0 {
					_, err := io.WriteString(conn, opening)
					fixture.Check(t, err)
				}
			}
		}
		fixture.Check(t, d.submit("usual", 2, jarOf(t, zip.Store, strings.NewReader("")), "{}"))
		if reply := d.rawHTTP(uiAddress, "GET /api/v1/topology/summary HTTP/1.1", 0); !strings.Contains(reply, `"usual"`) {
			t.Errorf("the UI does not list the topology: %.300q", reply)
		}
		d.process.UntilPrinted("too many connections")
		if strings.Count(d.process.Output(), "level=WARN") > 20 {
			t.Error("the log is flooded")
		}
	})
}
