package control

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/gale/gale/worker/internal/host"
)

// profiled is the process that runs a worker's user code. Its methods take a path without its ending, and give a file
// its name only once it is complete.
type profiled interface {
	dumpStacks(path string) error
	dumpHeap(path string) error
	startRecording() error
	stopRecording(path string) error
}

// goProcess is the worker itself, with Go's profiles. Its recordings include those of its Python children.
type goProcess struct {
	recording bytes.Buffer
	children  childSamples
}

func (*goProcess) dumpStacks(path string) error { return saveProfile("goroutine", 2, path+".txt") }

func (*goProcess) dumpHeap(path string) error {
	runtime.GC() // The profile is as of the last collection.
	return saveProfile("heap", 0, path+".pprof")
}

func (g *goProcess) startRecording() error {
	if err := g.children.start(); err != nil {
		return err
	}
	return pprof.StartCPUProfile(&g.recording)
}

func (g *goProcess) stopRecording(path string) error {
	pprof.StopCPUProfile()
	defer func() { g.recording = bytes.Buffer{} }()
	// The UI looks for the children's samples once it sees the worker's.
	return errors.Join(g.children.stop(path+".folded"), save(path+".pprof", g.recording.Bytes()))
}

func saveProfile(name string, form int, file string) error {
	var content bytes.Buffer
	_ = pprof.Lookup(name).WriteTo(&content, form) // A buffer does not fail.
	return save(file, content.Bytes())
}

func save(file string, content []byte) error {
	if err := os.WriteFile(file+".part", content, 0o640); err != nil {
		return err
	}
	return os.Rename(file+".part", file)
}

// hostProcess is the worker's JVM.
type hostProcess struct{ *host.Host }

func (h hostProcess) dumpStacks(path string) error { return h.DumpStacks(path + ".txt") }

func (h hostProcess) dumpHeap(path string) error {
	if err := h.DumpHeap(path + ".hprof"); err != nil {
		return err
	}
	return os.Chmod(path+".hprof", 0o640) // The JVM hides it from the group, through which a log viewer reads.
}

func (h hostProcess) startRecording() error { return h.StartRecording() }

func (h hostProcess) stopRecording(path string) error {
	return h.StopRecording(path+".jfr", path+".folded")
}
