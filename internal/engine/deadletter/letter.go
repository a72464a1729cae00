// Package deadletter stores the records that a topology could not process. A worker adds them through a [Writer],
// and [Read] returns them. They lie in one directory of a checkpoint.FileStore, in files of this name and content:
//
//	NANOS-RANDOM-BYTES  a header line, then one MessagePack map for each Letter
//
// Files never change. To keep their number small, a worker replaces its newest file by a longer one until that is
// large enough. So a letter may be in two files for a moment, or after a crash, and readers drop duplicates by id.
package deadletter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Metric is the name of the metric that counts a task's dead letters.
const Metric = "dead_letters"

const header = "gale dead letters 1\n"

// Letter is a record that could not be processed. A Letter without a Kind is a source note instead: it gives the
// source position of one tuple tree.
type Letter struct {
	ID        string    `msgpack:"id"`
	Time      time.Time `msgpack:"time"`
	Topology  string    `msgpack:"topology"`
	Component string    `msgpack:"component"`
	// Kind says why the record could not be processed. It is empty in a source note.
	Kind   string `msgpack:"kind,omitempty"`
	Reason string `msgpack:"reason,omitempty"`
	// Record is an encoded value.
	Record    []byte    `msgpack:"record,omitempty"`
	EventTime time.Time `msgpack:"eventTime,omitempty"`
	Sources   []Source  `msgpack:"sources,omitempty"`
	// Roots are the record's tuple trees. A bolt knows only those, and their spouts add a source note for each.
	Roots []uint64 `msgpack:"roots,omitempty"`
}

// Source is a record's place in the input of a spout.
type Source struct {
	Component string `msgpack:"component" json:"component"`
	Position  string `msgpack:"position" json:"position"`
}

// Encode returns the letter as a file holds it.
func (l *Letter) Encode() []byte {
	data, _ := msgpack.Marshal(l) // MessagePack can encode every field of a Letter.
	return data
}

// eachLetter walks the content of a file.
func eachLetter(data []byte, each func(*Letter) error) error {
	body, ok := bytes.CutPrefix(data, []byte(header))
	if !ok {
		return errors.New("it holds no dead letters that this gale can read")
	}
	rest := bytes.NewReader(body)
	for decoder := msgpack.NewDecoder(rest); rest.Len() > 0; {
		var l Letter
		if err := decoder.Decode(&l); errors.Is(err, io.EOF) {
			return errors.New("it is cut short")
		} else if err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
		if err := each(&l); err != nil {
			return err
		}
	}
	return nil
}
