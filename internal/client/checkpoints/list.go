package checkpoints

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusfiles"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Find opens a log of checkpoints. source is its location, or the name of a topology, whose location Nimbus knows.
func Find(ctx context.Context, nimbus thrift.Caller, source string) (*checkpoint.Log, error) {
	if !IsLocation(source) {
		storage, err := gale.GetStorage.Call(ctx, nimbus, storm.NameArgs{Name: source})
		if err != nil {
			return nil, err
		} else if storage.Location == "" {
			return nil, fmt.Errorf("no checkpoint of a topology %q is known; if it has taken any, name their folder", source)
		}
		source = storage.Location
	}
	return Open(nimbus, source)
}

// IsLocation reports whether source is a path or a URL. A topology's name can have none of the characters "/", "."
// and ":".
func IsLocation(source string) bool { return strings.ContainsAny(source, "/.:") }

// AbsoluteLocation makes a relative path absolute, so that it means the same in any working directory. Other
// locations stay as they are.
func AbsoluteLocation(location string) (string, error) {
	if strings.Contains(location, "://") || strings.HasPrefix(location, checkpoint.NimbusScheme) {
		return location, nil
	}
	return filepath.Abs(location)
}

// Open opens the log of checkpoints at a location: a directory, a bucket, or a file store that Nimbus keeps.
func Open(nimbus thrift.Caller, location string) (*checkpoint.Log, error) {
	location, err := AbsoluteLocation(location)
	if err != nil {
		return nil, err
	}
	return checkpoint.Opener{Nimbus: nimbusfiles.Opener(nimbus, "")}.Open(location)
}

// RemoveSavepoint deletes a savepoint. It refuses any other location, so that no topology can lose its checkpoints
// this way.
func RemoveSavepoint(ctx context.Context, nimbus thrift.Caller, location string) error {
	log, err := Open(nimbus, location)
	if err != nil {
		return err
	}
	address, _, _ := strings.Cut(strings.TrimPrefix(log.String(), checkpoint.NimbusScheme), "?")
	if ids, err := log.IDs(ctx); err != nil {
		return err
	} else if len(ids) == 0 || path.Base(path.Dir(address)) != checkpoint.SavepointsDir {
		return fmt.Errorf("%s is no savepoint; name what gale savepoint has printed", location)
	}
	return log.Delete(ctx)
}

// The names under which a spout's positions and a bolt's transactions are shown.
const positionsState, transactionsState = "(positions)", "(transactions)"

// Row is one state of one component in a checkpoint, or a checkpoint that cannot be read.
type Row struct {
	Checkpoint int64     `json:"checkpoint"`
	Time       time.Time `json:"time,omitzero"`
	Component  string    `json:"component,omitempty"`
	State      string    `json:"state,omitempty"`
	Tasks      int       `json:"tasks"`
	Keys       int       `json:"keys"`
	Bytes      int       `json:"bytes"`
	Error      string    `json:"error,omitempty"`
}

// List describes the checkpoints that are kept, the newest first.
func List(ctx context.Context, log *checkpoint.Log) (rows []Row, _ error) {
	damaged := map[int64]error{}
	head, err := log.Head(ctx, damaged)
	if err == nil && head.Latest == nil {
		_, err = log.Newest(ctx)
	}
	if err != nil {
		return nil, err
	}
	for id, why := range damaged {
		rows = append(rows, Row{Checkpoint: id, Error: why.Error()})
	}
	for _, id := range head.Retained {
		if m, err := log.Read(ctx, id); errors.Is(err, checkpoint.ErrDamaged) {
			rows = append(rows, Row{Checkpoint: id, Error: err.Error()})
		} else if err != nil {
			return nil, err
		} else {
			rows = append(rows, rowsOf(m)...)
		}
	}
	return rows, nil
}

func rowsOf(m *checkpoint.Manifest) (rows []Row) {
	for _, p := range m.Snapshots {
		add := func(state string, bytes, keys int) {
			at := slices.IndexFunc(rows, func(r Row) bool { return r.Component == p.Component && r.State == state })
			if at < 0 {
				at = len(rows)
				rows = append(rows, Row{Checkpoint: m.ID, Time: m.Time, Component: p.Component, State: state, Tasks: p.Tasks})
			}
			rows[at].Keys += keys
			rows[at].Bytes += bytes
		}
		for _, data := range p.Positions {
			add(positionsState, len(data), 1)
		}
		for _, c := range p.Chunks {
			add(c.Table, c.Bytes, 0)
		}
		for table, keys := range p.Keys() {
			add(table, 0, keys)
		}
		if p.Transaction != nil {
			add(transactionsState, len(p.Transaction), 1)
		}
	}
	if rows == nil {
		return []Row{{Checkpoint: m.ID, Time: m.Time}}
	}
	return rows
}

// FormatTable returns the rows as a table for a terminal.
func FormatTable(rows []Row) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "CHECKPOINT\tTIME\tCOMPONENT\tSTATE\tTASKS\tKEYS\tBYTES")
	for _, r := range rows {
		if r.Error != "" {
			fmt.Fprintf(w, "%d\t%s\n", r.Checkpoint, r.Error)
		} else {
			fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%d\t%d\t%d\n", r.Checkpoint, r.Time.Format(time.RFC3339), r.Component, r.State, r.Tasks, r.Keys, r.Bytes)
		}
	}
	_ = w.Flush()
	return text.String()
}
