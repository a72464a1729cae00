package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Webhook has the settings of [AddWebhook].
type Webhook struct {
	URL string
	TLS *connector.TLS
	connector.Batching
}

// AddWebhook adds a bolt that posts batches of tuples as lines of JSON. The service must accept or refuse each
// request as a whole.
func AddWebhook(t *topology.Topology, id string, w Webhook) *topology.BoltSpec {
	options := sink.Options{Batching: w.Batching, Invalid: connector.Required("URL", w.URL != "")}
	return sink.Add(t, id, options, func(task *topology.Task) (sink.Store[[]byte], error) {
		tlsConfig, err := w.TLS.Config(task)
		return &webhookStore{w.URL, &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: tlsConfig}}}, err
	})
}

// webhookStore implements sink.Store, with one line of JSON as its row.
type webhookStore struct {
	url    string
	client *http.Client
}

// Encode turns a tuple into a row, and gives its size for batching. An error rejects the tuple.
func (p *webhookStore) Encode(in topology.Tuple) ([]byte, int, error) {
	line, err := connector.AppendJSON(nil, in.AsMap())
	return append(line, '\n'), len(line), err
}

// Write posts one batch. The kind of error tells the sink what to do next:
//
//   - A plain error means an outage, and the batch is retried until it succeeds.
//   - sink.Rejected means that some row is bad. The batch is split until that row is found, and the row is rejected.
//   - sink.Suspect means that it could be either. A row is rejected only if it keeps failing while others succeed.
func (p *webhookStore) Write(ctx context.Context, lines [][]byte, _ []error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(slices.Concat(lines...)))
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the service answers %s", response.Status)
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return sink.Rejected(err)
	case http.StatusInternalServerError:
		return sink.Suspect(err)
	}
	return err
}

func (p *webhookStore) Close() error {
	p.client.CloseIdleConnections()
	return nil
}
