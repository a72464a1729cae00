// Package hbase has a sink and a lookup for Apache HBase. Start with [AddSink] and [AddLookup].
//
// Cells are encoded as by Java's Bytes.toBytes, so they are compatible with storm-hbase. docs/connectors/stores.md is
// the guide.
package hbase

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Table says how to reach a table, and how to make a row key from a tuple.
type Table struct {
	// ZooKeeperServers lists HBase's ZooKeeper servers, as host:port. ZooKeeperPath is its zookeeper.znode.parent. The
	// default is /hbase.
	ZooKeeperServers []string `yaml:"zookeeper_servers"`
	ZooKeeperPath    string   `yaml:"zookeeper_path"`
	// TLS encrypts the connections to the region servers, which needs HBase 2.6. It does not apply to ZooKeeper.
	TLS *connector.TLS `yaml:"tls"`
	// User is the name whose permissions HBase checks. The default is gale.
	User string `yaml:"user"`
	// Name is the table's name, with an optional namespace, as in shop:visits. Family is the column family. Both are
	// required.
	Name   string `yaml:"table"`
	Family string `yaml:"family"`
	// Row is the row key, as a template such as ${page}|${minute}. It must refer to at least one field, and none of
	// those may be null.
	Row string `yaml:"row"`
}

func (t Table) validate() error {
	if t.Row != "" && len(connector.ParseTemplate(t.Row).Fields()) == 0 {
		return fmt.Errorf("row holds no field, so all tuples would have the same; write ${%s} for a field of that name", t.Row)
	}
	return cmp.Or(connector.Required("zookeeper_servers", len(t.ZooKeeperServers) > 0), connector.Required("table", t.Name != ""),
		connector.Required("family", t.Family != ""), connector.Required("row", t.Row != ""))
}

// batchTimeout is how long the client may retry on its own before an error is reported.
const batchTimeout = 30 * time.Second

type table struct {
	Table
	client gohbase.Client
	row    connector.Template
	// lastDialErr is the result of the last attempt to connect, which the client does not report.
	lastDialErr atomic.Pointer[error]
}

func (t Table) open(task *topology.Task) (*table, error) {
	t.Name = strings.TrimPrefix(t.Name, "default:")
	opened := &table{Table: t, row: connector.ParseTemplate(t.Row)}
	tlsConfig, err := t.TLS.Config(task)
	if err != nil {
		return nil, err
	}
	dial := (&net.Dialer{}).DialContext
	if tlsConfig != nil {
		dial = (&tls.Dialer{Config: tlsConfig}).DialContext
	}
	opened.client = gohbase.NewClient(strings.Join(t.ZooKeeperServers, ","), gohbase.ZookeeperRoot(cmp.Or(t.ZooKeeperPath, "/hbase")),
		gohbase.EffectiveUser(cmp.Or(t.User, "gale")), gohbase.Logger(task.Logger()), gohbase.FlushInterval(0),
		gohbase.RegionDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			opened.lastDialErr.Store(&err)
			return conn, err
		}))
	return opened, nil
}

func (t *table) key(in topology.Tuple) (string, error) {
	key, err := t.row.FillKey(in)
	// The client finds a region by a row of hbase:meta, which holds the key and the table's name.
	if most := math.MaxInt16 - len(t.Name) - len(",,:"); err == nil && (key == "" || len(key) > most) {
		err = fmt.Errorf("a row's key has 1 to %d bytes, not %d", most, len(key))
	}
	return key, err
}

// send executes the calls, and marks the errors that a call has caused or may have caused.
func (t *table) send(ctx context.Context, calls []hrpc.Call) []hrpc.RPCResult {
	results, _ := t.client.SendBatch(ctx, slices.Clone(calls))
	var suspects []int
	for i := range results {
		err := t.describeError(ctx, results[i].Error)
		results[i].Error = err
		if sink.MayBeRowError(err) && len(calls) > 1 {
			suspects = append(suspects, i)
		}
	}
	// A region rejects its whole part of a batch if one cell is too large, so the failed calls are bisected.
	for half := range slices.Chunk(suspects, max((len(suspects)+1)/2, 1)) {
		var again []hrpc.Call
		for _, i := range half {
			again = append(again, calls[i])
		}
		for i, result := range t.send(ctx, again) {
			results[half[i]] = result
		}
	}
	return results
}

func (t *table) describeError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		cause := errors.New("it is down, or zookeeper_servers, zookeeper_path or tls is wrong")
		if last := t.lastDialErr.Load(); last != nil {
			cause = cmp.Or(*last, cause)
		}
		return fmt.Errorf("HBase has not answered in %v: %w", batchTimeout, cause)
	}
	text, _, _ := strings.Cut(err.Error(), "\n\tat ")
	_, exception, ofJava := strings.Cut(text, ":\n")
	if !ofJava {
		return fmt.Errorf("table %s: %.500s", t.Name, text)
	}
	return classify(text, fmt.Errorf("table %s: %.500s", t.Name, exception))
}

var (
	// dataExceptions are caused by a row. DoNotRetryIOException is not among them, because a missing family or
	// permission also raises it.
	dataExceptions = []string{"Field is not a long", "exceeds limit of", "FailedSanityCheckException", "ConstraintException", "RowTooBigException"}
	// outageExceptions often affect only one region or server. So they must not be Suspect, or the rows that succeed
	// elsewhere would count as proof against the others.
	outageExceptions = regexp.MustCompile(`NoSuchColumnFamily|TableNot|AccessDenied|Quota|SpaceLimiting|Throttling|region is read only|NotServing|` +
		`Region\w*Exception|Server\w*Exception|PleaseHold|CallQueue|CallDropped|RetryImmediately|Timeout|Timed out|Interrupted|OutOfMemory|` +
		`WAL|FailedLog|FailedSync|log is closed|DroppedSnapshot|HFile|Could not (re)?seek|Checksum|FileNotFound|hadoop\.hdfs|hadoop\.ipc|java\.net\.`)
)

// classify marks an error by the exception that a server has thrown.
func classify(exception string, err error) error {
	switch {
	case slices.ContainsFunc(dataExceptions, func(text string) bool { return strings.Contains(exception, text) }):
		return sink.Rejected(err)
	case outageExceptions.MatchString(exception):
		return err
	}
	return sink.Suspect(err)
}

func (t *table) Close() error {
	t.client.Close()
	return nil
}
