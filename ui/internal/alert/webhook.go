package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
)

var webhookBackoff = backoff.Exponential{Min: 250 * time.Millisecond, Max: time.Minute}

const (
	maxWaiting  = 1000
	postTimeout = 10 * time.Second
)

// Webhook posts alerts to a URL, one at a time and in order. It is safe for concurrent use.
type Webhook struct {
	url    string
	log    *slog.Logger
	client http.Client
	wake   chan struct{}
	lost   atomic.Int64

	mu sync.Mutex
	// waiting begins with the alert that is being posted.
	waiting []Alert
}

// NewWebhook returns a webhook that logs each alert, and also posts it unless url is empty.
func NewWebhook(url string, log *slog.Logger) *Webhook {
	return &Webhook{url: url, log: log, wake: make(chan struct{}, 1), client: http.Client{
		Timeout: postTimeout,
		// A redirect would turn the POST into a GET, and the alert would be lost unseen.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Send logs an alert, and queues it for posting. It never blocks: if the queue is full, the alert is dropped and
// counted as lost.
func (w *Webhook) Send(a Alert) {
	w.log.Warn("alert", "text", a.Text)
	w.Queue(a)
}

// Queue is like Send, for an alert that has been logged before.
func (w *Webhook) Queue(a Alert) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.url == "":
	case len(w.waiting) == maxWaiting:
		w.drop(a, errors.New("too many wait"))
	default:
		w.waiting = append(w.waiting, a)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// Waiting returns the alerts that have not been delivered yet.
func (w *Webhook) Waiting() []Alert {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.waiting)
}

// Lost returns the number of alerts that were dropped, because the queue was full or the receiver refused them.
func (w *Webhook) Lost() int64 { return w.lost.Load() }

func (w *Webhook) drop(a Alert, why error) {
	w.lost.Add(1)
	w.log.Error("cannot post an alert", "text", a.Text, "error", why)
}

// Run posts the queued alerts until ctx ends.
func (w *Webhook) Run(ctx context.Context) {
	defer w.client.CloseIdleConnections()
	for {
		for _, a := range w.Waiting() {
			if !w.deliver(ctx, a) {
				return
			}
			w.mu.Lock()
			w.waiting = w.waiting[1:]
			w.mu.Unlock()
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
	}
}

// deliver posts an alert, and retries with back-off for as long as the errors are temporary. It returns false if ctx
// ends first.
func (w *Webhook) deliver(ctx context.Context, a Alert) (finished bool) {
	for retry := 0; ctx.Err() == nil; retry++ {
		final, err := w.post(ctx, a)
		if err == nil {
			return true
		} else if final {
			w.drop(a, err)
			return true
		}
		delay := webhookBackoff.Delay(retry)
		w.log.Warn("the webhook failed; trying again", "in", delay.Round(time.Millisecond), "error", err)
		backoff.Sleep(ctx, delay)
	}
	return false
}

// post makes one attempt. final says that a retry would be of no use.
func (w *Webhook) post(ctx context.Context, a Alert) (final bool, _ error) {
	body, err := json.Marshal(a)
	if err != nil {
		return true, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return true, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return false, errors.Unwrap(err) // The outer error quotes the URL, which may hold a token.
	}
	defer response.Body.Close()
	status := response.StatusCode
	if status < http.StatusMultipleChoices {
		return true, nil
	}
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout, errors.New(response.Status)
}
