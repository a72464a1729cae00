package drpc

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestBodiesThatAreArrivingAreBounded(t *testing.T) {
	w, done := newGateway(nil, maxBytes), make(chan struct{})
	slow, sender := io.Pipe()
	go func() {
		defer close(done)
		w.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", slow))
	}()
	_, _ = sender.Write([]byte("it has begun"))
	reply := httptest.NewRecorder()
	w.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("x")))
	if reply.Code != http.StatusServiceUnavailable {
		t.Error(reply.Code, reply.Body)
	}
	sender.CloseWithError(io.ErrUnexpectedEOF)
	<-done
	if _, err := w.readBody(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("x"))); err != nil {
		t.Error(err)
	}
}
