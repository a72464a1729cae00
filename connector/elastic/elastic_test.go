package elastic

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gale/gale/connector/internal/web"
	"github.com/gale/gale/connector/sink"
)

func TestAnswersAreClassified(t *testing.T) {
	const rejected, outage, suspect = "rejected", "outage", "suspect"
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"error": {"type": "document_parsing_exception", "reason": "no write index is defined"}}`, rejected},
		{400, `{"error": {"type": "illegal_argument_exception", "reason": "Document contains at least one immense term"}}`, rejected},
		{413, ``, rejected},
		{400, `{"error": {"type": "illegal_argument_exception", "reason": "Validation Failed: 1: this action would add [2] shards"}}`, outage},
		{500, `{"error": {"type": "exception", "caused_by": {"type": "i_o_exception", "reason": "No space left on device"}}}`, outage},
		{503, `{"error": {"type": "unavailable_shards_exception"}}`, outage},
		{400, `<html>a proxy</html>`, outage},
		{400, `{"error": {"type": "illegal_argument_exception", "reason": "field [a] not present as part of path [a]"}}`, suspect},
		{500, `{"error": {"type": "fail_processor_exception"}}`, suspect},
	} {
		got, err := outage, classifyRequest(web.Reply{Status: c.status, Body: []byte(c.body)})
		if sink.IsRejected(err) {
			got = rejected
		} else if sink.IsSuspect(err) {
			got = suspect
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestARetryUndoesNoLaterOperation(t *testing.T) {
	a, b, elsewhere, unnamed := address{"i", "a"}, address{"i", "b"}, address{"j", "b"}, address{"i", ""}
	busy, bad := io.EOF, sink.Rejected(io.EOF)
	operations := []operation{{address: a}, {address: a}, {address: b}, {address: unnamed}, {address: a}, {address: elsewhere}, {address: unnamed}, {address: b}, {address: a}}
	rowErrs := []error{busy, bad, busy, busy, nil, nil, nil, bad, busy}
	dropSuperseded(operations, rowErrs)
	if want := []error{nil, bad, busy, busy, nil, nil, nil, bad, busy}; !slices.EqualFunc(rowErrs, want, func(a, b error) bool { return errors.Is(a, b) && errors.Is(b, a) }) {
		t.Errorf("got %v, want %v", rowErrs, want)
	}
}
