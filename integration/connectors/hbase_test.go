package connectors

import (
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/hbase"
	"github.com/gale/gale/topology"
)

func hbaseSink(s hbase.Sink) func(*topology.Topology) *topology.BoltSpec {
	return func(top *topology.Topology) *topology.BoltSpec { return hbase.AddSink(top, "store", s) }
}

func hbaseLookup(at hbase.Table, fields []string, columns ...string) func(*topology.Topology) *topology.BoltSpec {
	return func(top *topology.Topology) *topology.BoltSpec {
		return hbase.AddLookup(top, "store", hbase.Lookup{Table: at, Columns: columns, Fields: fields})
	}
}

func hbaseTimesAndDecimals(t *testing.T, at hbase.Table) {
	at.Row = "exact ${n}"
	prices, values := []string{"12.50", "-1.28", "1.28", "-1.29", "0", "-123456789012345678901234567890.1"}, feedOf("price", "at")
	for n, price := range prices {
		values.add(decimalOf(t, price), topology.Timestamp(noon.Add(7*time.Millisecond+time.Duration(n))))
	}
	values.into(t, hbaseSink(hbase.Sink{Table: at, Columns: values.fields}))
	for n, price := range prices {
		want(t, "Java's view", java(t, "exact", at.Name, fmt.Sprint("exact ", n))[0], price+" true 2026-01-31T12:00:00.007Z")
	}
	found := values.into(t, hbaseLookup(at, []string{"n", "price", "at"}, "price decimal", "at timestamp")).Emitted("store")
	want(t, "the look-up", fmt.Sprint(found), fmt.Sprint(values.tuples))
}

// hbaseTombstones writes each row anew right after its delete, in one batch and in batches of one.
func hbaseTombstones(t *testing.T, at hbase.Table) {
	for _, size := range []int{1000, 1} {
		at.Row = fmt.Sprint("tombstones ", size, " ${key}")
		changes, keys := feedOf("key", "value", "count"), feedOf("key")
		for key := range 50 {
			changes.add(key, "old", 5).add(key, nil, nil)
			keys.add(key)
			if key%2 == 0 {
				changes.add(key, "new", 1).add(key, "newest", decimalOf(t, "2.0"))
			}
		}
		changes.add(nil, "no key", 1)
		s := hbase.Sink{Table: at, Columns: []string{"value"}, Counters: []string{"count"}, Deleting: connector.Deleting{DeleteWhenNull: "value"}}
		s.BatchSize = size
		wantDead(t, changes.into(t, hbaseSink(s)), `row: the field "key" is null`, len(changes.tuples)-1)
		found := keys.add(nil).into(t, hbaseLookup(at, []string{"key", "value", "count"}, "value string", "count bigint")).Emitted("store")
		want(t, "answers", len(found), 51)
		for _, row := range found {
			cells := "[null null]"
			if !row[0].IsNull() && row[0].Int()%2 == 0 {
				cells = "[newest 3]"
			}
			want(t, fmt.Sprint("the row ", row[0]), fmt.Sprint(row[1:]), cells)
		}
	}
}

func hbaseUnknownErrors(t *testing.T, at hbase.Table) {
	untilJava(t, "", "create picky", "picky")
	at.Name, at.Row = "picky", "${key}"
	r := feedOf("key").add("a").add("refused").add("b").add("c").into(t, hbaseSink(hbase.Sink{Table: at, Columns: []string{"n"}}))
	wantDead(t, r, "not to my taste", 1)
	want(t, "the rows", fmt.Sprint(java(t, "scan", "picky")), "[a|0|null b|2|null c|3|null]")
}
