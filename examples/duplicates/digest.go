package main

import (
	"crypto/sha256"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/topology"
)

// digest computes the checksums of up to eight files at a time, each on a goroutine. While all eight are busy Execute
// blocks, and that backpressure slows the walk down.
type digest struct {
	task    *topology.Task
	bytes   *topology.Metric
	readers errgroup.Group
}

func (d *digest) Open(task *topology.Task) error {
	d.task, d.bytes = task, task.Metric("bytes")
	d.readers.SetLimit(8)
	return nil
}

// Execute returns before the file is read. So it calls Keep, which stops the automatic ack and lets the tuple be used
// later, and it takes the Async collector, which other goroutines may use. The goroutine must then ack or fail the
// tuple.
func (d *digest) Execute(in topology.Tuple, out *topology.Collector) error {
	file, async := in.Keep(), out.Async()
	d.readers.Go(func() error {
		sum, err := d.checksum(file.Field("path").String())
		if err != nil {
			d.task.ReportError(err)
			async.Fail(file)
			return nil
		}
		async.EmitAnchored([]topology.Tuple{file}, topology.Bytes(sum), file.Field("path"))
		async.Ack(file)
		return nil
	})
	return nil
}

// Flush is called when the input has ended. It waits for the files that are still being read.
func (d *digest) Flush(*topology.Collector) error { return d.readers.Wait() }

func (d *digest) Close() error { return d.readers.Wait() }

func (d *digest) checksum(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hash := sha256.New()
	n, err := io.Copy(hash, f)
	d.bytes.Add(float64(n))
	return hash.Sum(nil), err
}
