package workertest

import (
	"context"
	"os"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
)

// DeadLetter is a record that could not be processed, and was stored with the reason.
type DeadLetter struct {
	// Component is the id of the spout or bolt that has stored it.
	Component string
	// Kind is "rejected" after a call of Reject, "poison" for a tuple that kept failing, or "late" for one whose
	// windows had closed.
	Kind   string
	Reason string
	// Record is a map of the tuple's fields, or what a spout has rejected.
	Record topology.Value
	// Positions has the source position of each record that the tuple was made from.
	Positions []string
}

// takeDeadLetters reads a run's directory of dead letters, and removes it.
func takeDeadLetters(dir string) (letters []DeadLetter, _ error) {
	defer os.RemoveAll(dir)
	log, err := checkpoint.Open(dir, nil)
	if err != nil {
		return nil, err
	}
	stored, err := deadletter.Read(context.Background(), log.FileStore())
	if err != nil {
		return nil, err
	}
	err = stored.Each(func(l *deadletter.Letter) error {
		letter := DeadLetter{Component: l.Component, Kind: l.Kind, Reason: l.Reason}
		for _, source := range l.Sources {
			letter.Positions = append(letter.Positions, source.Position)
		}
		record, _ := valuewire.Decode(l.Record) // One that was too large to keep is null.
		letter.Record = topology.Value(record)
		letters = append(letters, letter)
		return nil
	})
	return letters, err
}
