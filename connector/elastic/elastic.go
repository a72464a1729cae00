// Package elastic writes to Elasticsearch, from version 7, or to OpenSearch.
// It speaks their bulk API itself, since the client of the one refuses the other.
package elastic

import (
	"cmp"
	"errors"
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
	// Index is an index, an alias or a data stream. It and ID may hold fields, as ${name}, which must not be null.
	// With an ID, a tuple that is written twice is one document.
	Index string `yaml:"index"`
	ID    string `yaml:"id"`
	// Document names the field with the document, as a map or as JSON text. Without it, that is the whole tuple.
	Document string `yaml:"document"`
	// Deleting needs ID. A document that is missing already is no error.
	connector.Deleting `yaml:",inline"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that indexes each tuple as a document. Those that the cluster
// cannot take for a fault of its own are sent again, and only those that are at fault are diverted.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(web.CheckURLs(s.URLs), connector.Required("index", s.Index != ""))}
	if s.Deleting != (connector.Deleting{}) && s.ID == "" {
		o.Invalid = errors.New("delete_when and delete_when_null need id, which says what document to delete")
	}
	o.Reads = slices.Concat(connector.ParseTemplate(s.Index).Fields(), connector.ParseTemplate(s.ID).Fields(), s.Fields(), []string{s.Document})
	return sink.Add(t, id, o, func(task *topology.Task) (_ sink.Store[operation], err error) {
		x := &indexer{task: task, dataStreams: map[string]bool{}}
		x.encoder = encoder{index: connector.ParseTemplate(s.Index), document: s.Document, deleting: s.Deleting}
		if s.ID != "" {
			x.id = connector.ParseTemplate(s.ID)
		}
		x.Client, err = web.NewClient(task, s.URLs, s.User, s.Password, s.TLS)
		return x, err
	})
}
