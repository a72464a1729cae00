package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const maxJarBytes = 4 << 30

// A source is the cluster that is checked or imported from, as its Nimbus shows it. It may be any release of
// Storm, JStorm or gale.
type source struct {
	*nimbusclient.Client
	conf    conf.Config
	summary storm.ClusterSummary
	// old marks a release with no blob store and no leader election: Storm before 1.0, or JStorm before 2.0. java
	// marks a Nimbus that is not gale's.
	old, java bool
	// jstorm is the runtime name of the release if the Nimbus is JStorm's own, and otherwise empty.
	jstorm string
}

func readSource(ctx context.Context, nimbus *nimbusclient.Client) (s source, err error) {
	s.Client = nimbus
	s.conf, err = nimbusclient.ClusterConf(ctx, nimbus)
	if err == nil && s.isJStorm(ctx) {
		return s.readJStorm(ctx)
	}
	if err == nil {
		s.summary, err = storm.GetClusterInfo.Call(ctx, nimbus, thrift.Void{})
	}
	if err != nil {
		return s, err
	}
	_, err = nimbus.Leader(ctx)
	s.old, s.java = nimbusclient.IsUnknown(err), nimbusclient.IsJava(ctx, nimbus)
	return s, nil
}

// A fetchedTopology is a topology with its code, configuration and jar. The caller deletes the jar.
type fetchedTopology struct {
	storm.TopologyInfo
	code storm.StormTopology
	conf conf.Config
	jar  string
}

func (s source) fetch(ctx context.Context, id, dir string) (t fetchedTopology, err error) {
	t.TopologyInfo, err = s.info(ctx, id)
	if err != nil {
		return t, err
	}
	t.code, err = s.code(ctx, id)
	if err != nil {
		return t, err
	}
	t.conf, err = s.TopologyConf(ctx, id)
	if err != nil {
		return t, err
	}
	t.jar = filepath.Join(dir, "topology.jar")
	file, err := os.Create(t.jar)
	if err != nil {
		return t, err
	}
	return t, errors.Join(s.readJar(ctx, id, file), file.Close())
}

func (s source) readOldJar(ctx context.Context, id string, w io.Writer) error {
	file := path.Join(conf.StormLocalDir.Get(s.conf), "nimbus", "stormdist", id, "stormjar.jar")
	session, err := storm.BeginFileDownload.Call(ctx, s, storm.FileArgs{File: file})
	for size := int64(0); err == nil; {
		var chunk []byte
		chunk, err = storm.DownloadChunk.Call(ctx, s, storm.IDArgs{ID: session})
		if err == nil && len(chunk) == 0 {
			return nil
		}
		size += int64(len(chunk))
		if size > maxJarBytes {
			err = fmt.Errorf("it is larger than %d bytes", int64(maxJarBytes))
		} else if err == nil {
			_, err = w.Write(chunk)
		}
	}
	return fmt.Errorf("cannot download %s; if that is not its path on the old Nimbus, make %s absolute there: %w", file, conf.StormLocalDir.Name, err)
}

// SourceClient returns a client of the Nimbus to import from. Its address is HOST or HOST:PORT.
func SourceClient(address string) (*nimbusclient.Client, error) {
	cfg := conf.Config{conf.NimbusSeeds.Name: address}
	if host, port, err := net.SplitHostPort(address); err == nil {
		cfg = conf.Config{conf.NimbusSeeds.Name: host, conf.NimbusThriftPort.Name: port}
	}
	cfg, err := conf.Check(cfg)
	if err != nil {
		return nil, err
	}
	return nimbusclient.New(cfg), nil
}
