package stormwire

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/internal/java/javaser"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/compressed"
	"github.com/gale/gale/internal/thrift/storm"
)

// maxExpanded bounds a stored value once it is decompressed.
const maxExpanded = 256 << 20

// JarKey returns the key of the blob that holds a topology's jar.
func JarKey(topologyID string) string { return topologyID + "-stormjar.jar" }

// CodeKey returns the key of the blob that [DecodeCode] reads.
func CodeKey(topologyID string) string { return topologyID + "-stormcode.ser" }

// ConfKey returns the key of the blob that [DecodeConf] reads.
func ConfKey(topologyID string) string { return topologyID + "-stormconf.ser" }

// BlobDirectory returns the path, relative to the directory blobs, at which Storm keeps the directory data_KEY or
// meta_KEY.
func BlobDirectory(name string) string {
	const buckets = 1024
	hash := int64(javahash.String(name))
	return filepath.Join(strconv.FormatInt(max(hash, -hash)%buckets, 10), name)
}

// NewBlobHash returns the hash whose sum is a blob's version.
func NewBlobHash() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Encode returns a Thrift struct as Storm stores it: in the binary protocol, gzipped. Storm 3 reads that too.
func Encode(v any) ([]byte, error) {
	data, err := thrift.Marshal(v)
	if err != nil {
		return nil, err
	}
	return compress(data)
}

// Decode is the inverse of [Encode]. It also reads the Zstandard of Storm 3.
func Decode(stored []byte, v any) error {
	data, err := expand(stored)
	if err != nil {
		return err
	}
	return thrift.Unmarshal(data, v)
}

// DecodeCode reads a topology's stormcode.ser. For a Go topology, the result is complete only once the jar's
// manifest has been applied to it.
func DecodeCode(stored []byte) (*model.Topology, error) {
	var wire storm.StormTopology
	if err := Decode(stored, &wire); err != nil {
		return nil, err
	}
	return ToModel(&wire)
}

// EncodeConf returns the content of a topology's stormconf.ser.
func EncodeConf(c conf.Config) ([]byte, error) {
	if conf.IsJStorm(c) {
		return jstormwire.EncodeConf(c)
	}
	text, err := c.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return compress(text)
}

// DecodeConf is the inverse of [EncodeConf].
func DecodeConf(stored []byte) (conf.Config, error) {
	text, err := expand(stored)
	if err != nil {
		return nil, err
	}
	var c conf.Config
	if err = c.UnmarshalJSON(text); err == nil && javaser.IsStream(stored) {
		c[conf.Dialect.Name] = conf.JStormDialect
	}
	return c, err
}

func compress(data []byte) ([]byte, error) {
	if len(data) > maxExpanded {
		return nil, fmt.Errorf("a value of %d bytes is above the limit of %d", len(data), maxExpanded)
	}
	compressor.Lock()
	defer compressor.Unlock()
	var stored bytes.Buffer
	w := compressor.writer()
	w.Reset(&stored)
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	err := w.Close()
	return stored.Bytes(), err
}

// compressor is shared because a gzip writer takes most of a megabyte, and
// daemons store small values all day.
var compressor = struct {
	sync.Mutex
	writer func() *gzip.Writer
}{writer: sync.OnceValue(func() *gzip.Writer { return gzip.NewWriter(nil) })}

func expand(stored []byte) ([]byte, error) {
	if javaser.IsStream(stored) {
		return jstormwire.Expand(stored)
	}
	return compressed.Expand(stored, maxExpanded)
}
