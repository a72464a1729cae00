package workertest

import (
	"context"
	"os"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
)

// DeadLetter is a record that could not be worked off.
type DeadLetter struct {
	Component string
	// Kind is "rejected", "poison" or "late".
	Kind   string
	Reason string
	// Record is a map of the tuple's fields, or what a spout has rejected.
	Record topology.Value
	// Positions say where in their sources the records stand that it was made from.
	Positions []string
}

// takeDeadLetters reads a run's folder, and removes it.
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
