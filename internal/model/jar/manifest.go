// Package jar reads and writes the archive that a topology is submitted in. Start reading at [Pack] and [Unpack].
//
// A Go topology is an ordinary jar whose resources directory also holds its binaries, a [Manifest] and a launcher
// script.
package jar

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/model"
)

// Version numbers the manifest's format.
const Version = 1

const (
	resourcePrefix = "resources/"

	// ReservedDir holds gale's own files. It and the names below are relative to the resources directory.
	ReservedDir  = "gale-topology"
	manifestName = ReservedDir + "/manifest.json"
	labelName    = ReservedDir + "/topology.json"
	launcherName = model.LauncherScript
)

// Label is what a client needs to submit a jar that gale has packed.
type Label struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	model.Description
	// ScriptArgs are the arguments of a Python program. They may hold secrets, so they stay out of its commands.
	ScriptArgs []string `json:"scriptArgs,omitempty"`
}

// Manifest describes a Go topology.
type Manifest struct {
	Version int `json:"version"`
	// Binaries maps "GOOS/GOARCH" to a file in the resources directory.
	Binaries map[string]string `json:"binaries"`
	// Args are the program's arguments, with which it builds its topology.
	Args []string `json:"args,omitempty"`
	// NativeInputs lists, by bolt, the inputs whose groupings Storm's types cannot express.
	NativeInputs map[string][]model.Input `json:"nativeInputs,omitempty"`
}

// Binary returns the path of a platform's binary, in a jar that was unpacked to dir.
func (m *Manifest) Binary(dir, goos, goarch string) (string, error) {
	platform := goos + "/" + goarch
	name, ok := m.Binaries[platform]
	if !ok {
		return "", fmt.Errorf("the jar has binaries for %s, but none for %s: build it for that platform too",
			strings.Join(slices.Sorted(maps.Keys(m.Binaries)), ", "), platform)
	}
	return filepath.Join(dir, filepath.FromSlash(name)), nil
}

// Restore gives t back the groupings that it lost on its way through Storm's types.
func (m *Manifest) Restore(t *model.Topology) {
	for _, c := range t.Components {
		for _, native := range m.NativeInputs[c.ID] {
			for i, in := range c.Inputs {
				if in.Component == native.Component && in.Stream == native.Stream {
					c.Inputs[i] = native
				}
			}
		}
	}
}

func nativeInputs(t *model.Topology) map[string][]model.Input {
	inputs := map[string][]model.Input{}
	for _, c := range t.Components {
		for _, in := range c.Inputs {
			if in.Grouping.Native() {
				inputs[c.ID] = append(inputs[c.ID], in)
			}
		}
	}
	return inputs
}
