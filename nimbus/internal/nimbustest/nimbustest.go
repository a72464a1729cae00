// Package nimbustest holds the inputs that the tests of Nimbus share.
package nimbustest

import (
	"archive/zip"
	"bytes"
	"testing"

	"github.com/gale/gale/internal/thrift/storm"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Jar returns a jar with one entry.
func Jar(t testing.TB, name string, content []byte) []byte {
	t.Helper()
	var jar bytes.Buffer
	w := zip.NewWriter(&jar)
	entry, err := w.Create(name)
	Check(t, err)
	_, err = entry.Write(content)
	Check(t, err)
	Check(t, w.Close())
	return jar.Bytes()
}

// Submission returns a shell topology for two workers. Its tasks are ackers 1
// and 2, "count" 3 to 6 in two executors, and the spout "words" 7.
func Submission(name, location string) storm.SubmitArgs {
	shell := storm.ComponentObject{Shell: &storm.ShellComponent{ExecutionCommand: "python3", Script: "main.py"}}
	return storm.SubmitArgs{Name: name, UploadedJarLocation: location, JSONConf: `{"topology.workers": "2"}`, Topology: storm.StormTopology{
		Spouts: map[string]storm.SpoutSpec{"words": {SpoutObject: shell, Common: storm.ComponentCommon{
			Streams: map[string]storm.StreamInfo{"default": {OutputFields: []string{"word"}}},
		}}},
		Bolts: map[string]storm.Bolt{"count": {BoltObject: shell, Common: storm.ComponentCommon{
			Inputs:          map[storm.GlobalStreamID]storm.Grouping{{ComponentID: "words", StreamID: "default"}: {Fields: []string{"word"}}},
			ParallelismHint: new(int32(2)),
			JSONConf:        `{"topology.tasks": 4}`,
		}}},
	}}
}
