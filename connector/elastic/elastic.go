// Package elastic has a sink for Elasticsearch 7 or later, and for OpenSearch. Start with [AddSink].
//
// It implements the bulk API itself, because the official client of each product refuses to talk to the other.
// docs/connectors/stores.md is the guide.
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

// Sink has the settings of [AddSink].
type Sink struct {
	// URLs lists some of the cluster's nodes, such as https://es1:9200. After a failure, the next one is tried.
	URLs []string `yaml:"urls"`
	// User and Password are for HTTP basic authentication.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// TLS configures the connections to URLs that begin with https.
	TLS *connector.TLS `yaml:"tls"`
	// Index names an index, an alias or a data stream. It is required. It may refer to fields as ${name}, which must
	// not be null.
	Index string `yaml:"index"`
	// ID is the document's id, and may refer to fields in the same way. With an ID, a tuple that is written twice gives
	// one document. Without it, the server chooses an id.
	ID string `yaml:"id"`
	// Document names the field that holds the document, as a map or as JSON text. The default is the whole tuple.
	Document string `yaml:"document"`
	// Deleting says which tuples delete their document, and needs ID. Deleting a missing document is not an error.
	connector.Deleting `yaml:",inline"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that indexes each tuple as a document. Documents that fail because of the cluster are sent again,
// and those that fail because of their content are diverted. The sink is not exactly-once.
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
