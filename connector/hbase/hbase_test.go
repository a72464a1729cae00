package hbase

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gale/gale/connector/sink"
)

func FuzzCells(f *testing.F) {
	for _, cell := range []string{"\x00\x00\x00\x02\xfb\x1e", "\x00\x00\x00\x00\x00\x80", "\x7f\xff\xff\xff\x01", "\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x07"} {
		f.Add([]byte(cell))
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		for _, kind := range []string{"decimal", "timestamp"} {
			v, fits := fromBytes(cell, kind)
			if !fits || len(v.String()) > maxDigits {
				continue
			}
			written, err := toBytes(v)
			if again, _ := fromBytes(written, kind); err != nil || !again.Equal(v) {
				t.Errorf("the %s %v comes back as %v, %v", kind, v, again, err)
			}
		}
	})
}

func TestOneRegionsOutageIsNoRowError(t *testing.T) {
	for _, exception := range []string{
		"org.apache.hadoop.hbase.regionserver.wal.DamagedWALException: Append failed",
		"org.apache.hadoop.hbase.DoNotRetryIOException: region is read only",
		"java.io.IOException: org.apache.hadoop.hdfs.BlockMissingException: Could not obtain block",
	} {
		if err := classify(exception, io.EOF); sink.IsSuspect(err) || sink.IsRejected(err) {
			t.Errorf("a row is blamed for %s", exception)
		}
	}
}

func TestARetriedPutOverwritesNoLaterOne(t *testing.T) {
	put := func(key string) *change { return &change{key: key, puts: cells{"c": nil}} }
	rowErrs := []error{nil, io.EOF, sink.Rejected(io.EOF), nil, nil, nil}
	keepOrder([]*change{put("a"), put("a"), put("b"), put("b"), {key: "a"}, put("a")}, rowErrs)
	if slices.IndexFunc(rowErrs, func(err error) bool { return errors.Is(err, errRetryInOrder) }) != 5 {
		t.Errorf("the faults are %v", rowErrs)
	}
}
