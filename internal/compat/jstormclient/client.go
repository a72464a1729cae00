// Package jstormclient does for the verbs of JStorm's command line what its Java client classes do: it connects to
// Nimbus ([Dial]), uploads jars ([Upload]), reads configuration changes and prints summaries.
package jstormclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/magiconair/properties"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// Dial connects to the leader's JStorm service as a client of JStorm 2. Calls on the client must not overlap, so
// that all of them use the connection that this handshake was made on.
func Dial(ctx context.Context, cfg conf.Config) (*thrift.Client, error) {
	address, err := nimbusclient.JStormMaster(ctx, cfg)
	if err != nil {
		return nil, err
	}
	client := thriftauth.NewNimbusDialer(cfg).Dial(address)
	if _, err := jstorm.GetVersion.Call(ctx, client, thrift.Void{}); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// ReadChanges reads configuration changes from a YAML or properties file, and returns them as JSON text too. An
// empty file name means no changes.
func ReadChanges(file string) (changes conf.Config, text string, err error) {
	changes = conf.Config{}
	if strings.HasSuffix(file, "yaml") {
		changes, err = conf.ReadFile(file)
	} else if file != "" {
		changes, err = readProperties(file)
	}
	if err != nil {
		return nil, "", err
	}
	encoded, err := changes.MarshalJSON()
	return changes, string(encoded), err
}

func readProperties(file string) (conf.Config, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	read, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	changes := conf.Config{}
	for key, value := range read.Map() {
		changes[key] = value
	}
	return conf.Check(changes)
}

// Upload sends a jar, if one is named, with the libraries that cfg lists. It returns their directory on Nimbus.
func Upload(ctx context.Context, nimbus thrift.Caller, jar string, cfg conf.Config) (string, error) {
	dir, err := jstorm.BeginFileUpload.Call(ctx, nimbus, thrift.Void{})
	if err != nil || jar == "" {
		return dir, err
	}
	files, _ := cfg["topology.lib.path"].(map[string]any)
	for _, name := range conf.TopologyLibraries.Get(cfg) {
		file, _ := files[name].(string)
		location := dir + "/lib/" + name
		if _, err = jstorm.BeginLibUpload.Call(ctx, nimbus, storm.NameArgs{Name: location}); err == nil {
			err = send(ctx, nimbus, file, location)
		}
		if err != nil {
			return "", fmt.Errorf("the library %s, whose file topology.lib.path names: %w", name, err)
		}
	}
	return dir, send(ctx, nimbus, jar, dir+"/stormjar-"+path.Base(dir)+".jar")
}

const chunkSize = 300 << 10

func send(ctx context.Context, nimbus thrift.Caller, file, location string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	for chunk := make([]byte, chunkSize); err == nil; {
		var n int
		n, err = content.Read(chunk)
		if n > 0 {
			_, err = jstorm.UploadChunk.Call(ctx, nimbus, storm.ChunkArgs{Location: location, Chunk: chunk[:n]})
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = jstorm.FinishFileUpload.Call(ctx, nimbus, storm.LocationArgs{Location: location})
	}
	return err
}

// JSON encodes a summary with JStorm's field names, which start in lower case.
func JSON(v any) ([]byte, error) {
	text, err := json.MarshalIndent(v, "", "  ")
	return regexp.MustCompile(`(?m)^ *"[A-Z][A-Za-z0-9]*":`).ReplaceAllFunc(text, func(key []byte) []byte {
		key = bytes.ReplaceAll(key, []byte("ID"), []byte("Id"))
		first := bytes.IndexByte(key, '"') + 1
		key[first] |= 'a' - 'A'
		return key
	}), err
}
