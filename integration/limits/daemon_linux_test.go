package limits

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

const nimbusAddress, uiAddress, drpcAddress = "127.0.0.1:6627", "127.0.0.1:8080", "127.0.0.1:3774"

// daemon is gale dev: Nimbus, a supervisor, the UI and DRPC in one process.
type daemon struct {
	testing.TB
	process *fixture.Process
	nimbus  *nimbusclient.Client
}

// startDaemon runs it under the shell's ulimit with these options.
func startDaemon(t testing.TB, gale, ulimit string, args ...string) daemon {
	cmd := exec.Command("sh", append([]string{"-c", "ulimit " + ulimit + ` && exec "$@"`, "sh", gale, "dev"}, args...)...)
	cmd.Dir = t.TempDir()
	d := daemon{t, fixture.Start(t, "gale dev", cmd), nimbusclient.New(conf.Config{})}
	t.Cleanup(d.nimbus.Close)
	d.process.UntilPrinted("Nimbus is ready")
	return d
}

// usage returns its seconds of CPU, and the peak of its resident MiB.
func (d daemon) usage() (seconds, mebibytes float64) {
	p, err := procfs.NewProc(d.process.Pid())
	fixture.Check(d, err)
	stat, err := p.Stat()
	fixture.Check(d, err)
	status, err := p.NewStatus()
	fixture.Check(d, err)
	return stat.CPUTime(), float64(status.VmHWM) / (1 << 20)
}

func (d daemon) dial(address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	fixture.Check(d, err)
	d.Cleanup(func() { conn.Close() })
	return conn
}

func jarOf(t testing.TB, method uint16, content io.Reader) []byte {
	var jar bytes.Buffer
	w := zip.NewWriter(&jar)
	file, err := w.CreateHeader(&zip.FileHeader{Name: "resources/data", Method: method})
	fixture.Check(t, err)
	_, err = io.Copy(file, content)
	fixture.Check(t, err)
	fixture.Check(t, w.Close())
	return jar.Bytes()
}

// submit sends a chain of this many components, whose scripts do nothing.
func (d daemon) submit(name string, components int, jar []byte, settings string) error {
	var t model.Topology
	for i := range components {
		c := model.Component{
			ID: fmt.Sprint("c", i), Role: model.Spout, Parallelism: 1, Kind: model.Shell, Command: []string{"sleep", "600"},
			Streams: []model.Stream{{ID: model.DefaultStream, Fields: []string{"n"}}},
		}
		if i > 0 {
			c.Role, c.Inputs = model.Bolt, []model.Input{{Component: fmt.Sprint("c", i-1), Stream: model.DefaultStream}}
		}
		t.Components = append(t.Components, c)
	}
	code, err := stormwire.FromModel(&t)
	fixture.Check(d, err)
	location, err := d.nimbus.Upload(d.Context(), bytes.NewReader(jar))
	if err == nil {
		_, err = storm.SubmitTopology.Call(d.Context(), d.nimbus, storm.SubmitArgs{Name: name, UploadedJarLocation: location, JSONConf: settings, Topology: code})
	}
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
