// Package deadletters shows the records that a topology has rejected, for gale dead-letters. [Read] finds them, and
// [List] and [Export] print them.
package deadletters

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Read returns the dead letters of a topology, running or killed. source is the topology's name, or the location of
// its dead letters.
func Read(ctx context.Context, nimbus thrift.Caller, source string) (*deadletter.Snapshot, error) {
	if checkpoints.IsLocation(source) {
		return readAt(ctx, nimbus, source)
	}
	storage, err := gale.GetStorage.Call(ctx, nimbus, storm.NameArgs{Name: source})
	if err != nil {
		return nil, err
	} else if storage.DeadLetters == "" {
		return nil, fmt.Errorf("%q runs on stock workers, which keep no dead letters", source)
	}
	letters, err := readAt(ctx, nimbus, storage.DeadLetters)
	if err == nil && letters.IsEmpty() && storage.Lineage == "" && storage.Checkpoint == 0 {
		return nil, fmt.Errorf("no topology %q runs, and none of that name has left dead letters", source)
	}
	return letters, err
}

func readAt(ctx context.Context, nimbus thrift.Caller, location string) (*deadletter.Snapshot, error) {
	log, err := checkpoints.Open(nimbus, location)
	if err != nil {
		return nil, err
	}
	if dir := log.String(); filepath.IsAbs(dir) {
		if _, err := os.Stat(dir); err != nil {
			return nil, err
		}
		if inner, _ := os.ReadDir(filepath.Join(dir, checkpoint.DeadLettersDir)); len(inner) > 0 {
			return nil, fmt.Errorf("each topology has a folder of its own for dead letters; name one, such as %s", filepath.Join(dir, checkpoint.DeadLettersDir, inner[0].Name()))
		}
	}
	return deadletter.Read(ctx, log.FileStore())
}

type exportedLetter struct {
	ID        string              `json:"id"`
	Time      time.Time           `json:"time"`
	Topology  string              `json:"topology"`
	Component string              `json:"component"`
	Kind      string              `json:"kind"`
	Reason    string              `json:"reason"`
	Sources   []deadletter.Source `json:"sources"`
	EventTime time.Time           `json:"eventTime,omitzero"`
	Record    any                 `json:"record"`
}

func toExported(l *deadletter.Letter) (e exportedLetter, err error) {
	e = exportedLetter{l.ID, l.Time.UTC(), l.Topology, l.Component, l.Kind, l.Reason, append([]deadletter.Source{}, l.Sources...), l.EventTime.UTC(), nil}
	if len(l.Record) > 0 {
		e.Record, err = checkpoints.DecodeForJSON(l.Record)
	}
	return e, err
}

// Export writes each dead letter as a line of JSON.
func Export(letters *deadletter.Snapshot, to io.Writer) error {
	buffered := bufio.NewWriter(to)
	out := json.NewEncoder(buffered)
	out.SetEscapeHTML(false)
	err := letters.Each(func(l *deadletter.Letter) error {
		e, err := toExported(l)
		if err != nil {
			return err
		}
		return out.Encode(e)
	})
	return errors.Join(err, buffered.Flush())
}

// List writes a table of the newest dead letters, at most limit of them.
func List(letters *deadletter.Snapshot, limit int, to io.Writer) error {
	var newest []*deadletter.Letter
	total := 0
	err := letters.Each(func(l *deadletter.Letter) error {
		newest = append(newest[max(len(newest)+1-limit, 0):], l)
		total++
		return nil
	})
	if err != nil {
		return err
	} else if total == 0 {
		_, err := fmt.Fprintln(to, "No dead letters.")
		return err
	}
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "TIME\tCOMPONENT\tKIND\tSOURCE\tREASON\tRECORD")
	for _, l := range newest {
		e, err := toExported(l)
		if err != nil {
			return err
		}
		var sources []string
		for _, source := range e.Sources {
			sources = append(sources, source.Position)
		}
		record, _ := json.Marshal(e.Record) // DecodeForJSON returns only what JSON can hold.
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Time.Format(time.RFC3339), tableCell(e.Component), tableCell(e.Kind),
			tableCell(cmp.Or(strings.Join(sources, "; "), "-")), tableCell(e.Reason), tableCell(string(record)))
	}
	fmt.Fprintf(w, "%d of %d dead letters. --json exports all, in full.\n", len(newest), total)
	return w.Flush()
}

// tableCell shortens a user's text, and replaces line breaks and control characters with spaces.
func tableCell(text string) string {
	const longest = 120
	return fmt.Sprintf("%.*s", longest, strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
}
