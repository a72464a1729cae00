package elastic

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/gale/gale/connector/internal/web"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// maxDataStreams limits the names of data streams that a task remembers. Above it, the task forgets them and learns
// them again.
const maxDataStreams = 10_000

type indexer struct {
	encoder
	*web.Client
	task *topology.Task
	// dataStreams has the names that have refused the action "index". Asking the cluster instead would need another
	// privilege.
	dataStreams map[string]bool
}

func (x *indexer) Write(ctx context.Context, operations []operation, rowErrs []error) error {
	if len(x.dataStreams) > maxDataStreams {
		clear(x.dataStreams)
	}
	all := make([]int, len(operations))
	for i := range all {
		all[i] = i
	}
	again, err := x.bulk(ctx, operations, all, rowErrs)
	if err != nil {
		return err
	}
	if len(again) > 0 {
		if _, err := x.bulk(ctx, operations, again, rowErrs); err != nil {
			// The other operations have been written, so this error must not count for the whole batch.
			for _, i := range again {
				rowErrs[i] = fmt.Errorf("%s: %s", operations[i].Index, err.Error())
			}
		}
	}
	dropSuperseded(operations, rowErrs)
	return nil
}

func (x *indexer) actionFor(o operation) string {
	switch {
	case o.source == nil:
		return "delete"
	case x.dataStreams[o.Index]:
		return "create"
	}
	return "index"
}

// bulk sends the operations with these indexes, and sets their errors. It returns the indexes of those that must be
// sent again with another action.
func (x *indexer) bulk(ctx context.Context, operations []operation, indexes []int, rowErrs []error) (again []int, _ error) {
	var body bytes.Buffer
	lines, actions := json.NewEncoder(&body), make([]string, len(indexes))
	for n, i := range indexes {
		o := operations[i]
		actions[n] = x.actionFor(o)
		if err := lines.Encode(map[string]address{actions[n]: o.address}); err != nil {
			return nil, err
		}
		if o.source != nil {
			body.Write(o.source)
			body.WriteByte('\n')
		}
	}
	reply, err := x.Call(ctx, http.MethodPost, "/_bulk?filter_path=error,items.*._index,items.*.status,items.*.error", "application/x-ndjson", body.Bytes())
	if err != nil {
		return nil, err
	} else if reply.Status != http.StatusOK {
		return nil, classifyRequest(reply)
	}
	var answer struct{ Items []map[string]itemResult }
	if err := json.Unmarshal(reply.Body, &answer); err != nil || len(answer.Items) != len(indexes) {
		return nil, fmt.Errorf("the answer is not that to a bulk request: %w", reply.Err())
	}
	for n, i := range indexes {
		// The result of "index" may be listed under "create" if the server has chosen the id.
		var result itemResult
		for _, result = range answer.Items[n] {
			break
		}
		var otherAction bool
		otherAction, rowErrs[i] = x.handleItemResult(operations[i], actions[n], result)
		if otherAction {
			again = append(again, i)
		}
	}
	return again, nil
}

// handleItemResult returns an operation's error, and reports whether it should be sent again with another action. It
// also learns which names are data streams.
func (x *indexer) handleItemResult(o operation, action string, result itemResult) (otherAction bool, rowErr error) {
	conflicts := action == "create" && result.Error.Type == "version_conflict_engine_exception"
	switch {
	case result.Status/100 == 2:
		return false, nil
	case action == "delete" && result.Status == http.StatusNotFound && (result.Error.Type == "" || result.Error.Type == "index_not_found_exception"):
		return false, nil
	case action == "delete" && result.needsCreate():
		return false, sink.Rejected(fmt.Errorf("%s is a data stream, from which no document can be deleted by its id", o.Index))
	case result.needsCreate():
		x.dataStreams[o.Index] = true
		return true, result.err()
	case conflicts && result.Index == o.Index:
		// A data stream answers with the name of a backing index. So this name now belongs to a plain index.
		delete(x.dataStreams, o.Index)
		return true, result.err()
	case conflicts:
		x.task.Metric("duplicates").Add(1)
		return false, nil
	}
	return false, result.classify(result.err())
}

// dropSuperseded clears the error of a failed operation if a later one has replaced or deleted its document. Retrying
// it would undo the later operation.
func dropSuperseded(operations []operation, rowErrs []error) {
	var waiting map[address][]int
	for i, o := range operations {
		switch {
		case o.ID == "" || sink.IsRejected(rowErrs[i]):
		case rowErrs[i] == nil:
			for _, earlier := range waiting[o.address] {
				rowErrs[earlier] = nil
			}
			delete(waiting, o.address)
		case waiting == nil:
			waiting = map[address][]int{o.address: {i}}
		default:
			waiting[o.address] = append(waiting[o.address], i)
		}
	}
}
