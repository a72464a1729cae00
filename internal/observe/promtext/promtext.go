// Package promtext writes metrics in Prometheus's text format. The client library is not used,
// since every daemon would pay for it in resident memory.
package promtext

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// ContentType is the media type of a [Page].
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Page collects samples in any order, and writes them by family.
type Page struct {
	families []*bytes.Buffer
	byName   map[string]*bytes.Buffer
}

// Labels holds label names and values alternately.
type Labels []string

// With returns a copy of the labels with more appended.
func (l Labels) With(more ...string) Labels { return append(l[:len(l):len(l)], more...) }

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *Page) family(name, kind, help string) *bytes.Buffer {
	if p.byName[name] == nil {
		if p.byName == nil {
			p.byName = map[string]*bytes.Buffer{}
		}
		p.byName[name] = bytes.NewBufferString(fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind))
		p.families = append(p.families, p.byName[name])
	}
	return p.byName[name]
}

func sample(out *bytes.Buffer, name string, labels Labels, value float64) {
	out.WriteString(name)
	for i := 0; i < len(labels); i += 2 {
		opening := ","
		if i == 0 {
			opening = "{"
		}
		out.WriteString(opening + labels[i] + `="` + escape.Replace(strings.ToValidUTF8(labels[i+1], "\uFFFD")) + `"`)
	}
	if len(labels) > 0 {
		out.WriteByte('}')
	}
	out.WriteString(" " + number(value) + "\n")
}

func number(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// Gauge adds a sample that may rise and fall.
func (p *Page) Gauge(name, help string, labels Labels, value float64) {
	sample(p.family(name, "gauge", help), name, labels, value)
}

// Flag adds a gauge that is 1 or 0.
func (p *Page) Flag(name, help string, labels Labels, set bool) {
	var value float64
	if set {
		value = 1
	}
	p.Gauge(name, help, labels, value)
}

// Counter adds a sample that falls only when its source restarts.
func (p *Page) Counter(name, help string, labels Labels, value float64) {
	sample(p.family(name, "counter", help), name, labels, value)
}

// Bucket counts all samples up to a bound.
type Bucket struct{ Upper, Count float64 }

// Histogram adds a histogram. The buckets must be in rising order; the +Inf bucket is added from count.
func (p *Page) Histogram(name, help string, labels Labels, buckets []Bucket, count, sum float64) {
	out := p.family(name, "histogram", help)
	for _, b := range buckets {
		sample(out, name+"_bucket", labels.With("le", number(b.Upper)), b.Count)
	}
	sample(out, name+"_bucket", labels.With("le", "+Inf"), count)
	sample(out, name+"_sum", labels, sum)
	sample(out, name+"_count", labels, count)
}

// Reader returns the page's text.
func (p *Page) Reader() io.Reader {
	var parts []io.Reader
	for _, family := range p.families {
		parts = append(parts, family)
	}
	return io.MultiReader(parts...)
}
