package elastic

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// address identifies a document. If ID is empty, the server chooses one.
type address struct {
	Index string `json:"_index"`
	ID    string `json:"_id,omitempty"`
}

// operation is a tuple's part of a bulk request.
type operation struct {
	address
	// source is the document on one line, or nil to delete it.
	source []byte
}

type encoder struct {
	// id is nil if it is not set.
	index, id connector.Template
	document  string
	deleting  connector.Deleting
}

func (e encoder) Encode(in topology.Tuple) (o operation, size int, err error) {
	o.Index, err = fillName("index", e.index, in)
	if err != nil {
		return o, 0, err
	}
	if e.id != nil {
		o.ID, err = fillName("id", e.id, in)
		if err != nil {
			return o, 0, err
		}
	}
	deletes, err := e.deleting.Deletes(in)
	if err == nil && !deletes {
		o.source, err = e.source(in)
	}
	const punctuation = len(`{"create":{"_index":"","_id":""}}`) + 2
	return o, punctuation + len(o.Index) + len(o.ID) + len(o.source), err
}

func fillName(setting string, template connector.Template, in topology.Tuple) (string, error) {
	name, err := template.FillKey(in)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", setting, err)
	case name == "":
		return "", fmt.Errorf("%s is empty for this tuple", setting)
	case !utf8.ValidString(name):
		// JSON would replace each invalid byte with U+FFFD, so different documents could get the same name.
		return "", fmt.Errorf("%s must be UTF-8, unlike %.100q; turn binary keys into hex or Base64 first", setting, name)
	}
	return name, nil
}

func (e encoder) source(in topology.Tuple) ([]byte, error) {
	document := in.AsMap()
	if e.document != "" {
		document = in.Field(e.document)
	}
	text, err := connector.Payload(document)
	switch {
	case err != nil:
		return nil, err
	case document.IsNull():
		return nil, fmt.Errorf("the document is null; to delete on a tombstone, set delete_when_null: %s", e.document)
	case !utf8.Valid(text):
		return nil, errors.New("the document is no UTF-8, which JSON needs")
	}
	// Compacting also removes line breaks, with which a document could inject its own actions into the request.
	var line bytes.Buffer
	if err := json.Compact(&line, bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil || line.Bytes()[0] != '{' {
		return nil, errors.Join(errors.New("the document is no JSON object"), err)
	}
	return line.Bytes(), nil
}

// Accumulates implements sink.Accumulator. Without an id, each write is a new document.
func (e encoder) Accumulates() bool { return e.id == nil }
