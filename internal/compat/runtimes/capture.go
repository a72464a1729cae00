package runtimes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// Captured is what a main class would have submitted.
type Captured struct {
	Name     string
	Conf     conf.Config
	Topology storm.StormTopology
	Options  *storm.SubmitOptions
}

// Capture runs the main class against a fake Nimbus on loopback, which writes the uploaded jar to jar. blobs are
// the keys of the topology's topology.blobstore.map, which the client looks for.
//
// Storm's client does not submit under a name that is taken, so the cluster's own Nimbus cannot serve for an
// update. Any local user can reach the fake. An upload or submit of theirs would be a second one, and then Capture
// fails.
func (s Submission) Capture(ctx context.Context, jar io.Writer, blobs []string) (*Captured, error) {
	if jvm.Family(s.Install.Runtime) == jvm.JStorm {
		return nil, errors.New("JStorm's client finds Nimbus by itself, so its main class cannot run for an update: give the jar alone, or kill the topology and submit it again")
	}
	if slices.Contains(s.Args, "--jars") || slices.Contains(s.Args, "--artifacts") {
		return nil, errors.New("an update cannot upload --jars or --artifacts: put them into the jar, or give the jar alone to keep the present ones")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	route := RouteTo(port)
	s.Options = slices.Clone(s.Options)
	for key, value := range route {
		s.Options = append(s.Options, key+"="+value)
	}

	nimbus := &fakeNimbus{jar: jar, blobs: blobs, bytesLeft: int64(conf.NimbusMaxUploadMB.Get(s.Conf)) << 20}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- nimbus.server(port).Serve(serving, listener) }()
	err = s.Run(ctx)
	stop()
	if err := cmp.Or(err, <-served); err != nil {
		return nil, err
	}
	if nimbus.submits != 1 || nimbus.uploads != 1 {
		return nil, fmt.Errorf("%s has submitted %d topologies and %d jars, and an update takes one of each", s.Args[1], nimbus.submits, nimbus.uploads)
	}
	own, err := stormwire.ParseConf(nimbus.submitted.JSONConf)
	// The client copies its options into the topology's configuration.
	for key := range route {
		delete(own, key)
	}
	return &Captured{nimbus.submitted.Name, own, nimbus.submitted.Topology, nimbus.submitted.Options}, err
}

// RouteTo returns the options that send Storm's client to a port of loopback, with no login.
func RouteTo(port int) map[string]string {
	const plain = "org.apache.storm.security.auth." + conf.SimpleTransport
	return map[string]string{
		conf.NimbusSeeds.Name: `["127.0.0.1"]`, conf.NimbusThriftPort.Name: strconv.Itoa(port),
		conf.ThriftTransport.Name: plain, conf.NimbusTransport.Name: plain, conf.NimbusUseTLS.Name: "false",
		"nimbus.host": `""`,
	}
}

// fakeNimbus answers as the Nimbus of an empty cluster.
type fakeNimbus struct {
	mu    sync.Mutex
	jar   io.Writer
	blobs []string
	// bytesLeft is the number of bytes that the jar may still grow by.
	bytesLeft        int64
	uploads, submits int
	submitted        storm.SubmitArgs
}

func handle[A, R any](n *fakeNimbus, s *thrift.Server, m thrift.Method[A, R], f func(A) (R, error)) {
	thrift.Handle(s, m, func(_ context.Context, args A) (R, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		return f(args)
	})
}

func (n *fakeNimbus) server(port int) *thrift.Server {
	const maxTopologyBytes = 64 << 20
	s := &thrift.Server{MaxFrame: maxTopologyBytes}
	self, location := storm.NimbusSummary{Host: "127.0.0.1", Port: int32(port), IsLeader: true, Version: stormwire.Version}, rand.Text()
	handle(n, s, storm.GetLeader, func(thrift.Void) (storm.NimbusSummary, error) { return self, nil })
	handle(n, s, storm.GetClusterInfo, func(thrift.Void) (storm.ClusterSummary, error) {
		return storm.ClusterSummary{Nimbuses: []storm.NimbusSummary{self}}, nil
	})
	handle(n, s, storm.IsTopologyNameAllowed, func(storm.NameArgs) (bool, error) { return true, nil })
	handle(n, s, storm.ListBlobs, func(a storm.SessionArgs) (storm.ListBlobsResult, error) {
		if a.Session != "" {
			return storm.ListBlobsResult{Session: a.Session}, nil
		}
		return storm.ListBlobsResult{Keys: n.blobs, Session: "listed"}, nil
	})
	// Nimbus itself refuses an update that changes the blobs.
	handle(n, s, storm.GetBlobMeta, func(storm.KeyArgs) (storm.ReadableBlobMeta, error) { return storm.ReadableBlobMeta{}, nil })
	handle(n, s, storm.BeginFileUpload, func(thrift.Void) (string, error) {
		n.uploads++
		return location, nil
	})
	handle(n, s, storm.UploadChunk, func(a storm.ChunkArgs) (_ thrift.Void, err error) {
		if a.Location != location {
			return thrift.Void{}, errors.New("no such upload has begun")
		}
		n.bytesLeft -= int64(len(a.Chunk))
		if n.bytesLeft < 0 {
			return thrift.Void{}, fmt.Errorf("the jar is larger than %s", conf.NimbusMaxUploadMB.Name)
		}
		_, err = n.jar.Write(a.Chunk)
		return thrift.Void{}, err
	})
	handle(n, s, storm.FinishFileUpload, func(storm.LocationArgs) (thrift.Void, error) { return thrift.Void{}, nil })
	for _, method := range []thrift.Method[storm.SubmitArgs, thrift.Void]{storm.SubmitTopology, storm.SubmitTopologyWithOpts} {
		handle(n, s, method, func(a storm.SubmitArgs) (thrift.Void, error) {
			n.submits++
			n.submitted = a
			return thrift.Void{}, nil
		})
	}
	return s
}
