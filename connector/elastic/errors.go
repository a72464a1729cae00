package elastic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/connector/internal/web"
	"github.com/gale/gale/connector/sink"
)

// itemResult is the response for one item of a bulk request, or for a whole request that has failed.
type itemResult struct {
	Index  string `json:"_index"`
	Status int
	Error  exception
}

type exception struct {
	Type, Reason string
	Cause        *exception `json:"caused_by"`
}

func (o itemResult) err() error {
	text := fmt.Sprintf("%d %s: %.500s", o.Status, o.Error.Type, o.Error.Reason)
	if cause := o.Error.Cause; cause != nil {
		text += fmt.Sprintf(": %.500s", cause.Reason)
	}
	return fmt.Errorf("%.255s: %s", o.Index, text)
}

func (o itemResult) needsCreate() bool {
	return strings.HasPrefix(o.Error.Reason, "only write ops with an op_type of create")
}

var (
	documentTypes = []string{
		"mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception", "version_conflict_engine_exception",
		"invalid_index_name_exception", "action_request_validation_exception",
	}
	documentReasons = regexp.MustCompile(`^(Document contains at least one immense term|mapper \[.*\] (cannot be changed|of different type))`)

	// An outage often affects only one index or shard. So these errors must not be Suspect, or the documents that
	// succeed elsewhere would count as proof against the others.
	outageStatuses = []int{
		http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
	outageTypes = regexp.MustCompile(`^(validation|index_closed|index_creation|already_closed|alias_missing|i_o|file_system|no_such_file|access_denied|corrupt_index)_exception$` +
		`|node|shard|engine|translog|transport|timeout|circuit_breaking|cluster|master|primary`)
	outageReasons = regexp.MustCompile(`^(Validation Failed: .*this action would add|no write index is defined|pipeline with id \[.*\] (does not exist|could not be loaded)` +
		`|Pipeline processor configured for non-existent pipeline|There are no ingest nodes)`)
)

// classify marks err according to the exception's type. The status is not enough, because some errors of the cluster
// are also 400.
func (o itemResult) classify(err error) error {
	if slices.Contains(documentTypes, o.Error.Type) || documentReasons.MatchString(o.Error.Reason) {
		return sink.Rejected(err)
	}
	if slices.Contains(outageStatuses, o.Status) || o.Status == 0 {
		return err
	}
	for e := &o.Error; e != nil; e = e.Cause {
		if outageTypes.MatchString(e.Type) || outageReasons.MatchString(e.Reason) {
			return err
		}
	}
	return sink.Suspect(err)
}

// classifyRequest returns the marked error of a request that has failed as a whole.
func classifyRequest(reply web.Reply) error {
	if reply.Status == http.StatusRequestEntityTooLarge {
		return sink.Rejected(reply.Err())
	}
	var whole itemResult
	_ = json.Unmarshal(reply.Body, &whole) // A proxy's response may not be JSON.
	whole.Status = reply.Status
	if whole.Error.Type == "" {
		return reply.Err()
	}
	return whole.classify(reply.Err())
}
