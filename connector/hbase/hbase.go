// Package hbase writes to Apache HBase, and looks rows up there.
// Cells have the form of Java's Bytes.toBytes, as those of storm-hbase do.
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

// Table says how to reach a table, and which of its rows a tuple stands for.
type Table struct {
	// ZooKeeperServers are those of HBase, as host:port. ZooKeeperPath is its zookeeper.znode.parent, by default /hbase.
	ZooKeeperServers []string `yaml:"zookeeper_servers"`
	ZooKeeperPath    string   `yaml:"zookeeper_path"`
	// TLS is for the region servers, from HBase 2.6.
	TLS *connector.TLS `yaml:"tls"`
	// User is the name that HBase checks its permissions for. The default is gale.
	User string `yaml:"user"`
	// Name may begin with a namespace and a colon.
	Name   string `yaml:"table"`
	Family string `yaml:"family"`
	// Row is the key, as a text that holds fields, such as ${page}|${minute}. None may be null.
	Row string `yaml:"row"`
}

func (t Table) validate() error {
	if t.Row != "" && len(connector.ParseTemplate(t.Row).Fields()) == 0 {
		return fmt.Errorf("row holds no field, so all tuples would have the same; write ${%s} for a field of that name", t.Row)
	}
	return cmp.Or(connector.Required("zookeeper_servers", len(t.ZooKeeperServers) > 0), connector.Required("table", t.Name != ""),
		connector.Required("family", t.Family != ""), connector.Required("row", t.Row != ""))
}

// batchTimeout is how long the client may try by itself, before the reason is reported.
const batchTimeout = 30 * time.Second

type table struct {
	Table
	client gohbase.Client
	row    connector.Template
	// lastDialErr is why the last dial has failed, which the client keeps to itself.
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

// send marks the errors that a call is, or may be, to blame for.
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
	// A region refuses all of its part of a batch for one cell that is too large.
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
	// dataExceptions depend on a row. DoNotRetryIOException alone is also that of a missing family or permission.
	dataExceptions = []string{"Field is not a long", "exceeds limit of", "FailedSanityCheckException", "ConstraintException", "RowTooBigException"}
	// outageExceptions often concern one region or server alone, so the rows that pass prove nothing.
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
