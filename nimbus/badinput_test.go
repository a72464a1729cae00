package nimbus

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

func TestBadFramesCloseOnlyTheirConnection(t *testing.T) {
	n := start(t, newCluster(t))
	for _, c := range []struct {
		bytes, cause string
		hangUp       bool
	}{
		{"hello\n", "not a framed Thrift call", false},
		{"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "not a framed Thrift call", false},
		{"\xff\xff\xff\xff", "4294967295 bytes is above the limit", false},
		{"\x00\x00\x00\x00", "not a Thrift call", false},
		{"\x00\x00\x00\x08\x80\x01\x00\x01\x7f\xff\xff\xff", "not a Thrift call", false},
		{"\x00\x00", "truncated frame header", true},
		{"\x00\x00\x01\x00\x80\x01", "truncated frame: got 2 of 256 bytes", true},
		{"\x7f\x00\x00\x00\x80\x01\x00\x01\x00\x00\x00\x01x\x00\x00\x00\x01", "raise nimbus.thrift.max_buffer_size", true},
	} {
		conn, err := net.Dial("tcp", n.address)
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, c.bytes)
		check(t, err)
		if c.hangUp {
			check(t, conn.(*net.TCPConn).CloseWrite())
		}
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) || !n.logged(c.cause) {
			t.Errorf("%q: %v, or no log of %q", c.bytes, err, c.cause)
		}
		check(t, conn.Close())
		call(n, storm.GetClusterInfo, thrift.Void{})
	}
}

func TestOneSettingGovernsTheSizeOfATopology(t *testing.T) {
	submit := func(limit int) error {
		n := start(t, newCluster(t), conf.Config{conf.NimbusMaxBufferSize.Name: limit})
		args := n.submission("large")
		args.Topology.Bolts["count"].BoltObject.Shell.Script = strings.Repeat("x", 9<<20)
		_, err := storm.SubmitTopology.Call(t.Context(), n.client, args)
		return err
	}
	got := fmt.Sprint(submit(1 << 20))
	if !strings.Contains(got, "a frame of 1887") || !strings.Contains(got, "limit of 1048576; raise nimbus.thrift.max_buffer_size") {
		t.Errorf("the refusal is %q", got)
	}
	check(t, submit(20<<20))
}

// hugeJar returns a jar whose directory says that it expands to a terabyte.
func hugeJar(t *testing.T) []byte {
	var jar bytes.Buffer
	w := zip.NewWriter(&jar)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "resources/zeros", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	check(t, errors.Join(err, w.Close()))
	return jar.Bytes()
}

func TestInvalidSubmitsAreRefusedAndLeaveNothing(t *testing.T) {
	n := start(t, newCluster(t), conf.Config{conf.NimbusSlotsPerTopology.Name: 8, conf.NimbusExecutorsPerTopology.Name: 20})
	type spoil = func(*storm.SubmitArgs)
	withConf := func(text string) spoil { return func(a *storm.SubmitArgs) { a.JSONConf = text } }
	withJar := func(location string) spoil { return func(a *storm.SubmitArgs) { a.UploadedJarLocation = location } }
	withBolt := func(change func(*storm.Bolt)) spoil {
		return func(a *storm.SubmitArgs) {
			bolt := a.Topology.Bolts["count"]
			change(&bolt)
			a.Topology.Bolts["count"] = bolt
		}
	}
	withInput := func(source string, g storm.Grouping) spoil {
		return withBolt(func(b *storm.Bolt) {
			b.Common.Inputs[storm.GlobalStreamID{ComponentID: source, StreamID: "default"}] = g
		})
	}
	dir := conf.StormLocalDir.Get(n.cfg)
	unissued := filepath.Join(dir, "nimbus", "inbox", "stormjar-mine.jar")
	check(t, os.WriteFile(unissued, nimbustest.Jar(t, "resources/a", nil), 0o600))

	for _, c := range []struct {
		cause string
		spoil spoil
	}{
		{"may not contain '/'", func(a *storm.SubmitArgs) { a.Name = "a/b" }},
		{"topology.workers", withConf(`{"topology.workers": "two"}`)},
		{"topology.workers", withConf(`{"topology.workers": -1}`)},
		{"topology.workers", withConf(`{"topology.workers": [2]}`)},
		{"not a JSON object", withConf(`{"a"`)},
		{"nimbus.slots.perTopology", withConf(`{"topology.workers": 9}`)},
		{"nimbus.executors.perTopology", withConf(`{"topology.acker.executors": 30}`)},
		{"passes the limit", withConf(`{"topology.tasks": 2000000000}`)},
		{"topology.metrics.consumer.register", withConf(`{"topology.metrics.consumer.register": [{}]}`)},
		{`the blob "model"`, withConf(`{"topology.blobstore.map": {"model": {}}}`)},
		{"storm.messaging.netty.authentication", withConf(`{"storm.messaging.netty.authentication": "maybe"}`)},
		{`"count": topology.tasks`, withBolt(func(b *storm.Bolt) { b.Common.JSONConf = `{"topology.tasks": "many"}` })},
		{"parallelism is 0", withBolt(func(b *storm.Bolt) { *b.Common.ParallelismHint = 0 })},
		{`"count" is a serialized Java`, withBolt(func(b *storm.Bolt) { b.BoltObject = storm.ComponentObject{SerializedJava: []byte{0xac, 0xed}} })},
		{"custom Java grouping", withInput("words", storm.Grouping{CustomSerialized: []byte{0xac, 0xed}})},
		{"no such component", withInput("nobody", storm.Grouping{Shuffle: new(storm.NullStruct)})},
		{"worker hooks", func(a *storm.SubmitArgs) { a.Topology.WorkerHooks = [][]byte{{0xac}} }},
		{"never issued", withJar(unissued)},
		{"not finished", withJar(call(n, storm.BeginFileUpload, thrift.Void{}))},
		{"jar is refused", withJar(n.upload([]byte("no zip")))},
		{"resources/../../out", withJar(n.upload(nimbustest.Jar(t, "resources/../../out", nil)))},
		{"jar is refused", withJar(n.upload(hugeJar(t)))},
	} {
		args := n.submission("wc")
		c.spoil(&args)
		_, err := storm.SubmitTopology.Call(t.Context(), n.client, args)
		if !errors.As(err, new(*storm.InvalidTopologyException)) || !strings.Contains(err.Error(), c.cause) || !n.logged(c.cause) {
			t.Errorf("got %v, want it returned and logged with %q", err, c.cause)
		}
	}
	if blobs, err := os.ReadDir(filepath.Join(dir, "blobs")); err != nil || len(blobs) > 0 {
		t.Errorf("left %v, %v", blobs, err)
	}
	call(n, storm.SubmitTopology, n.submission("wc"))
}

func TestTransfersTouchOnlyWhatWasIssued(t *testing.T) {
	n, ctx := start(t, newCluster(t)), t.Context()
	other := filepath.Join(t.TempDir(), "data")
	check(t, os.WriteFile(other, []byte("mine"), 0o600))

	_, chunkErr := storm.UploadChunk.Call(ctx, n.client, storm.ChunkArgs{Location: other, Chunk: []byte("more")})
	_, finishErr := storm.FinishFileUpload.Call(ctx, n.client, storm.LocationArgs{Location: other})
	_, downloadErr := storm.DownloadBlobChunk.Call(ctx, n.client, storm.SessionArgs{Session: other})
	if text := fmt.Sprint(chunkErr, finishErr, downloadErr); strings.Count(text, "never issued") != 3 || !n.logged("never issued") {
		t.Errorf("got %s", text)
	}
	if content, err := os.ReadFile(other); string(content) != "mine" {
		t.Errorf("the file holds %q, %v", content, err)
	}
	for _, key := range []string{"", "none", strings.Repeat("/..", 20) + filepath.Dir(other), strings.Repeat("k", 300)} {
		if _, err := storm.BeginBlobDownload.Call(ctx, n.client, storm.KeyArgs{Key: key}); !errors.As(err, new(*storm.KeyNotFoundException)) {
			t.Errorf("blob %q: %v", key, err)
		}
	}
}
