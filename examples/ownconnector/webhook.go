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

// Webhook is the settings of [AddWebhook].
type Webhook struct {
	URL string
	TLS *connector.TLS
	connector.Batching
}

// AddWebhook adds a bolt that posts tuples as JSON lines, to a service that takes all of a request or none.
func AddWebhook(t *topology.Topology, id string, w Webhook) *topology.BoltSpec {
	options := sink.Options{Batching: w.Batching, Invalid: connector.Required("URL", w.URL != "")}
	return sink.Add(t, id, options, func(task *topology.Task) (sink.Store[[]byte], error) {
		tlsConfig, err := w.TLS.Config(task)
		return &webhookStore{w.URL, &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: tlsConfig}}}, err
	})
}

type webhookStore struct {
	url    string
	client *http.Client
}

func (p *webhookStore) Encode(in topology.Tuple) ([]byte, int, error) {
	line, err := connector.AppendJSON(nil, in.AsMap())
	return append(line, '\n'), len(line), err
}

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
