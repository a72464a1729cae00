package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// fakeServer is a dialect, and the driver of a database with one transaction at a time.
// Its table is a log of the changes, and it refuses the values "bad" and "odd".
type fakeServer struct {
	Dialect

	table Table
	// onUpsert, if set, is called before each upsert, and may fail it.
	onUpsert func() error

	// transaction is held from Begin to its end.
	transaction           sync.Mutex
	now, begun, savepoint fakeData
}

type fakeData struct {
	log, rejected []string
	staged        map[string][]byte
}

func (d fakeData) clone() fakeData {
	return fakeData{slices.Clone(d.log), slices.Clone(d.rejected), maps.Clone(d.staged)}
}

func newFakeServer() *fakeServer {
	return &fakeServer{
		table: Table{Name: "t", Columns: []Column{{Name: "k"}, {Name: "v"}}, Keys: [][]string{{"k"}}},
		now:   fakeData{staged: map[string][]byte{}},
	}
}

var errBad, errOdd, errDeadlock = errors.New("a bad value"), errors.New("an odd answer"), errors.New("a deadlock")

func (f *fakeServer) Open(*topology.Task) (*sql.DB, error) { return sql.OpenDB(f), nil }
func (f *fakeServer) IsDeadlock(err error) bool            { return errors.Is(err, errDeadlock) }

func (f *fakeServer) Classify(err error) error {
	switch {
	case errors.Is(err, errBad):
		return sink.Rejected(err)
	case errors.Is(err, errOdd):
		return sink.Suspect(err)
	}
	return err
}

func (f *fakeServer) Describe(*Session, string) (*Table, error) {
	table := f.table
	table.Columns = slices.Clone(table.Columns)
	return &table, nil
}

func (f *fakeServer) Parameter(_ *Table, c Column, v topology.Value, times *Times) (any, error) {
	v, err := Adapt(c, v, times)
	return v.String(), err
}

func (f *fakeServer) Upsert(_ *Session, _ *Binding, rows [][]any) error {
	if f.onUpsert != nil {
		if err := f.onUpsert(); err != nil {
			return err
		}
	}
	for _, r := range rows {
		if err := map[any]error{"bad": errBad, "odd": errOdd}[r[1]]; err != nil {
			return err
		}
		f.now.log = append(f.now.log, fmt.Sprintf("%s=%s", r...))
	}
	return nil
}

func (f *fakeServer) Delete(_ *Session, _ *Binding, keys [][]any) error {
	for _, key := range keys {
		f.now.log = append(f.now.log, fmt.Sprintf("-%s", key...))
	}
	return nil
}

func (f *fakeServer) Staging() Staging {
	return Staging{Put: "put", Get: "get", Delete: "delete", List: "list", Reject: "reject"}
}

func (f *fakeServer) Connect(context.Context) (driver.Conn, error) {
	return fakeConn{fakeServer: f}, nil
}
func (f *fakeServer) Driver() driver.Driver { return nil }
func (f *fakeServer) Close() error          { return nil }

// fakeConn adds the methods that a driver must have, and that database/sql does not call here.
type fakeConn struct{ *fakeServer }

func (fakeConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (fakeConn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (f *fakeServer) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	f.transaction.Lock()
	f.begun = f.now.clone()
	return f, nil
}

func (f *fakeServer) Commit() error {
	f.transaction.Unlock()
	return nil
}

func (f *fakeServer) Rollback() error {
	f.restore(f.begun)
	return f.Commit()
}

func (f *fakeServer) restore(earlier fakeData) {
	if f.table.NoRollback {
		earlier.log = f.now.log
	}
	f.now = earlier.clone()
}

func keyOf(parameters []driver.NamedValue) (key string) {
	for _, p := range parameters {
		key += fmt.Sprint(p.Value, "/")
	}
	return key
}

func (f *fakeServer) ExecContext(_ context.Context, statement string, parameters []driver.NamedValue) (driver.Result, error) {
	switch statement {
	case "SAVEPOINT gale":
		f.savepoint = f.now.clone()
	case "ROLLBACK TO SAVEPOINT gale":
		f.restore(f.savepoint)
	case "put":
		f.now.staged[keyOf(parameters[:4])] = parameters[4].Value.([]byte)
	case "delete":
		maps.DeleteFunc(f.now.staged, func(key string, _ []byte) bool { return strings.HasPrefix(key, keyOf(parameters)) })
	case "reject":
		f.now.rejected = append(f.now.rejected, parameters[1].Value.(string))
	}
	return driver.ResultNoRows, nil
}

func (f *fakeServer) QueryContext(_ context.Context, query string, parameters []driver.NamedValue) (driver.Rows, error) {
	if query == "list" {
		return &fakeRows{}, nil
	} else if query != "get" {
		return &fakeRows{len(f.now.log) > 0}, nil
	} else if content, ok := f.now.staged[keyOf(parameters)]; ok {
		return &fakeRows{content}, nil
	}
	return &fakeRows{}, nil
}

// fakeRows has one cell, or none.
type fakeRows struct{ cell any }

func (*fakeRows) Columns() []string { return []string{"cell"} }
func (*fakeRows) Close() error      { return nil }

func (r *fakeRows) Next(into []driver.Value) error {
	if r.cell == nil {
		return io.EOF
	}
	into[0], r.cell = r.cell, nil
	return nil
}
