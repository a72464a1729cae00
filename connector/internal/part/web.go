package part

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// maxReply bounds the body of an answer.
const maxReply = 128 << 20

// Web calls some HTTP servers that stand for each other. It turns to the next after a failure, and belongs to one goroutine.
type Web struct {
	task     *topology.Task
	urls     []string
	turn     int
	user     string
	password connector.Secret
	client   *http.Client
}

// CheckURLs does not repeat a URL, which may hold a password.
func CheckURLs(urls []string) error {
	for i, text := range urls {
		switch u, err := url.Parse(text); {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return fmt.Errorf("URL %d must be http://HOST:PORT or https://HOST:PORT", i+1)
		case u.User != nil:
			return errors.New("a password in a URL would show in errors; set user and password")
		}
	}
	return Need("urls", len(urls) > 0)
}

// NewWeb logs in by basic authentication, if there is a user.
func NewWeb(task *topology.Task, urls []string, user string, password connector.Secret, secure *connector.TLS) (*Web, error) {
	config, err := TLS(task, secure)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute}
	return &Web{task, urls, task.Index(), user, password, &http.Client{Transport: transport, Timeout: 2 * time.Minute}}, err
}

// Reply is a server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Err describes an answer that was not expected.
func (r Reply) Err() error {
	return fmt.Errorf("the server answers %d: %.300s", r.Status, strings.Join(strings.Fields(string(r.Body[:min(len(r.Body), 1000)])), " "))
}

// Call sends body, and asks for JSON. The caller escapes path.
func (w *Web) Call(ctx context.Context, method, path, contentType string, body []byte) (reply Reply, err error) {
	defer func() {
		if err != nil || reply.Status >= http.StatusInternalServerError {
			w.turn++
		}
	}()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(w.urls[w.turn%len(w.urls)], "/")+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Accept", "application/json")
	if w.user != "" {
		password, err := Reveal(w.task, w.password)
		if err != nil {
			return reply, err
		}
		request.SetBasicAuth(w.user, password)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	reply = Reply{Status: response.StatusCode, Header: response.Header}
	reply.Body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	return reply, err
}

// Close ends the connections.
func (w *Web) Close() error {
	w.client.CloseIdleConnections()
	return nil
}
