// Package elastic writes to Elasticsearch, from version 7, or to OpenSearch.
// It speaks their bulk API itself, since the client of the one refuses the other.
package elastic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/web"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink is the settings of [AddSink].
type Sink struct {
	// URLs are those of some nodes.
	URLs     []string         `yaml:"urls"`
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	TLS      *connector.TLS   `yaml:"tls"`
	// Index and ID may hold fields, as ${name}. With an ID, a tuple that is written twice is one document.
	Index string `yaml:"index"`
	ID    string `yaml:"id"`
	// Document names the field with the document, as a map or as JSON text. Without it, that is the whole tuple.
	Document           string `yaml:"document"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that indexes each tuple as a document. Only those that a node has
// no room for are sent again, and only those that it refuses are diverted.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(web.CheckURLs(s.URLs), connector.Required("index", s.Index != ""))}
	return sink.Add(t, id, o, func(task *topology.Task) (_ sink.Store[[]byte], err error) {
		x := &indexer{index: connector.ParseTemplate(s.Index), id: connector.ParseTemplate(s.ID), document: s.Document}
		if err := sink.RequireFields(task, slices.Concat(x.index.Fields(), x.id.Fields(), []string{s.Document})...); err != nil {
			return nil, err
		}
		x.Client, err = web.NewClient(task, s.URLs, s.User, s.Password, s.TLS)
		return x, err
	})
}

type indexer struct {
	*web.Client
	index, id connector.Template
	document  string
}

type action struct {
	Index string `json:"_index"`
	ID    string `json:"_id,omitempty"`
}

// Encode returns a tuple's two lines of a bulk request.
func (x *indexer) Encode(in topology.Tuple) ([]byte, int, error) {
	index, indexErr := x.index.Fill(in)
	id, idErr := x.id.Fill(in)
	head, headErr := json.Marshal(map[string]action{"index": {index, id}})
	document := in.AsMap()
	if x.document != "" {
		document = in.Field(x.document)
	}
	text, err := connector.Payload(document)
	if err := cmp.Or(indexErr, idErr, headErr, err); err != nil {
		return nil, 0, err
	}
	// Compacting also takes out the line breaks, with which a text could add actions of its own.
	lines := bytes.NewBuffer(append(head, '\n'))
	if err := json.Compact(lines, text); err != nil || lines.Bytes()[len(head)+1] != '{' {
		return nil, 0, errors.Join(errors.New("the document is no JSON object"), err)
	}
	lines.WriteByte('\n')
	return lines.Bytes(), lines.Len(), nil
}

type outcome struct {
	Status int
	Error  struct{ Type, Reason string }
}

func (x *indexer) Write(ctx context.Context, documents [][]byte, faults []error) error {
	reply, err := x.Call(ctx, http.MethodPost, "/_bulk?filter_path=items.*.status,items.*.error", "application/x-ndjson", slices.Concat(documents...))
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusRequestEntityTooLarge,
		reply.Status == http.StatusBadRequest && bytes.Contains(reply.Body, []byte("action_request_validation_exception")):
		return sink.Rejected(reply.Err())
	case reply.Status != http.StatusOK:
		return reply.Err()
	}
	var bulk struct{ Items []struct{ Index outcome } }
	if err := json.Unmarshal(reply.Body, &bulk); err != nil || len(bulk.Items) != len(documents) {
		return fmt.Errorf("the answer is not that to a bulk request: %w", reply.Err())
	}
	for i, item := range bulk.Items {
		if o := item.Index; o.Status/100 != 2 {
			faults[i] = fmt.Errorf("%d %s: %s", o.Status, o.Error.Type, o.Error.Reason)
			// These two are the state of the cluster, although they have the status of a bad document.
			ofCluster := o.Error.Type == "index_closed_exception" || o.Error.Type == "validation_exception"
			if (o.Status == http.StatusBadRequest || o.Status == http.StatusConflict) && !ofCluster {
				faults[i] = sink.Rejected(faults[i])
			}
		}
	}
	return nil
}
