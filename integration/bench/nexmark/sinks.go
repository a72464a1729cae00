package nexmark

import (
	"bufio"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"github.com/gale/gale/topology"
)

// digest is the hash of a row's fields so far.
type digest uint64

func (d digest) number(n int64) digest { return (d + digest(n) + 1) * golden }

// text reads only the length and both ends, so that the check costs little beside the query.
func (d digest) text(s string) digest {
	return d.number(int64(len(s))<<16 | int64(s[0])<<8 | int64(s[len(s)-1]))
}

// digestOf takes a tuple's first fields.
func digestOf(in topology.Tuple, fields int) (d digest) {
	for i := range fields {
		switch v := in.Value(i); v.Kind() {
		case topology.KindString:
			d = d.text(v.String())
		case topology.KindTimestamp:
			d = d.number(v.Time().UnixMilli())
		default:
			d = d.number(v.Int64())
		}
	}
	return d
}

// appendTo declares the sink of a query whose results are final.
func (r *run) appendTo(from string) {
	r.t.Bolt("sink", func() topology.Bolt { return &appendSink{run: r} }).From(from, topology.Global())
}

type appendSink struct {
	run    *run
	answer Answer
}

func (s *appendSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	s.answer.add(digestOf(in, in.Len()))
	return nil
}

func (s *appendSink) Flush(*topology.Collector) error { return s.run.meter.stop(s.answer) }

// upsertTo declares the sink of a query whose results replace those with the same first keyFields.
func (r *run) upsertTo(from string, keyFields int) {
	r.t.Bolt("sink", func() topology.Bolt { return &upsertSink{run: r, keyFields: keyFields} }).From(from, topology.Global())
}

// upsertSink logs the changes, since a table of its own would cost as much as some queries do.
type upsertSink struct {
	run       *run
	keyFields int
	file      *os.File
	log       *bufio.Writer
}

func (s *upsertSink) Open(*topology.Task) (err error) {
	s.file, err = os.OpenFile(filepath.Join(s.run.dir, changesFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	s.log = bufio.NewWriterSize(s.file, 1<<16)
	return err
}

func (s *upsertSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	change := binary.LittleEndian.AppendUint64(s.log.AvailableBuffer(), uint64(digestOf(in, s.keyFields)))
	_, err := s.log.Write(binary.LittleEndian.AppendUint64(change, uint64(digestOf(in, in.Len()))))
	return err
}

func (s *upsertSink) Flush(*topology.Collector) error { return s.run.meter.stop(Answer{}) }

func (s *upsertSink) Close() error { return errors.Join(s.log.Flush(), s.file.Close()) }

// count counts each key. Its results are the key and its new count, for each event.
func count(r *run) {
	r.t.Spout("keys", func() topology.Spout { return &keySpout{sequence{run: r}} }).Emits("key")
	r.t.Bolt("count", func() topology.Bolt { return &countSink{appendSink: appendSink{run: r}} }).From("keys", topology.Fields("key"))
}

type countSink struct {
	appendSink
	counts *topology.State[int64]
}

func (s *countSink) Open(task *topology.Task) error {
	s.counts = topology.NewState[int64](task, "counts")
	return nil
}

func (s *countSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	n := s.counts.At(in.Key())
	*n++
	s.answer.add(digest(0).number(in.Value(0).Int64()).number(*n))
	return nil
}
