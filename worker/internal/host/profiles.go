package host

import (
	"errors"
)

// DumpStacks writes the stacks of the host's threads to a file.
func (h *Host) DumpStacks(file string) error {
	return h.profile(profileRequest{Action: "stacks", File: file})
}

// DumpHeap writes the host's live objects to a file, whose name must end in .hprof.
func (h *Host) DumpHeap(file string) error {
	return h.profile(profileRequest{Action: "heap", File: file})
}

// StartRecording starts Java's Flight Recorder.
func (h *Host) StartRecording() error { return h.profile(profileRequest{Action: "record"}) }

// StopRecording writes the recording to a file, and its samples as folded stacks to another.
func (h *Host) StopRecording(file, foldedFile string) error {
	return h.profile(profileRequest{Action: "stop", File: file, FoldedFile: foldedFile})
}

// profile waits until the host has carried a request out. Calls must not overlap.
func (h *Host) profile(r profileRequest) error {
	h.mu.Lock()
	p := h.process
	h.mu.Unlock()
	if p == nil {
		return errors.New("the JVM is being restarted; ask again")
	}
	p.profiling.Store(true)
	defer p.profiling.Store(false)
	h.mailbox.send(request{Profile: &r})
	select {
	case text := <-p.profiled:
		if text != "" {
			return errors.New(text)
		}
		return nil
	case <-p.ended.Done():
		return errors.New("the JVM has ended meanwhile")
	}
}
