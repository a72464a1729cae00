// Package flame merges workers' CPU profiles into the tree of a flame graph. See [Frame.Add].
package flame

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

const (
	maxProfile = 32 << 20
	// maxDepth is the most calls that the Flight Recorder can be set to keep of a stack.
	maxDepth = 2048
	// leastShare is the smallest share of its component's time that a frame must have. Narrower frames could not be
	// seen.
	leastShare = 0.001
)

var errTooLarge = fmt.Errorf("the profile is larger than %d bytes; record for less time", maxProfile)

// Frame is a function in a call tree, with its CPU time including that of its callees.
type Frame struct {
	Name     string   `json:"name"`
	Nanos    int64    `json:"nanos"`
	Children []*Frame `json:"children,omitempty"`
}

func (f *Frame) child(name string, nanos int64) *Frame {
	at, found := slices.BinarySearchFunc(f.Children, name, func(c *Frame, name string) int { return cmp.Compare(c.Name, name) })
	if !found {
		f.Children = slices.Insert(f.Children, at, &Frame{Name: name})
	}
	f.Children[at].Nanos += nanos
	return f.Children[at]
}

// Add merges a gzipped pprof profile into the tree whose root is f. The root's children are the components, and
// "(runtime)" for the samples that belong to none.
func (f *Frame) Add(recording io.Reader) error {
	content, err := gzip.NewReader(recording)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(content, maxProfile+1))
	if err != nil {
		return err
	} else if len(data) > maxProfile {
		return errTooLarge
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return err
	}
	column := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == "cpu" })
	if column < 0 {
		return errors.New("it is no CPU profile")
	}
	for _, sample := range p.Sample {
		nanos := sample.Value[column]
		f.Nanos += nanos
		at := f.child(cmp.Or(cmp.Or(sample.Label["component"]...), "(runtime)"), nanos)
		for _, location := range slices.Backward(sample.Location) {
			for _, line := range slices.Backward(location.Line) {
				at = at.child(line.Function.Name, nanos)
			}
		}
	}
	return nil
}

// foldedSampleInterval is that of the setting "profile" of Java's Flight Recorder, which Python children use too.
const foldedSampleInterval = 10 * time.Millisecond

// AddFolded merges a JVM's or Python's samples into the tree. Each line has a component and its calls, with semicolons between
// them, and then a space and a count.
func (f *Frame) AddFolded(samples io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(samples, maxProfile+1))
	if err != nil {
		return err
	} else if len(data) > maxProfile {
		return errTooLarge
	}
	for line := range strings.Lines(string(data)) {
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.ParseUint(strings.TrimSpace(line[space+1:]), 10, 31)
		if err != nil || space < 0 || strings.Count(line, ";") > maxDepth {
			return fmt.Errorf("%.80q is no stack with a count", line)
		}
		nanos := int64(count) * int64(foldedSampleInterval)
		f.Nanos += nanos
		at := f
		for name := range strings.SplitSeq(line[:space], ";") {
			at = at.child(name, nanos)
		}
	}
	return nil
}

// Prune drops the frames that are a tiny share of their component.
func (f *Frame) Prune() {
	for _, component := range f.Children {
		component.prune(int64(leastShare * float64(component.Nanos)))
	}
}

func (f *Frame) prune(least int64) {
	f.Children = slices.DeleteFunc(f.Children, func(c *Frame) bool { return c.Nanos < least })
	for _, c := range f.Children {
		c.prune(least)
	}
}
