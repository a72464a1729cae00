package workerlink

import (
	"encoding/json"
	"os"

	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/gale"
)

// saveHeld keeps errors that no supervisor has taken, should the worker end before one does.
func saveHeld(file string, held []gale.TaskError) error {
	data, err := json.Marshal(held)
	if err == nil {
		err = os.WriteFile(file+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// ReadHeld returns the errors that a worker which has ended could not report.
func ReadHeld(file string) (held []gale.TaskError) {
	const maxHeldBytes = 64 << 20
	if json.Unmarshal(logfile.ReadUntrusted(file, maxHeldBytes), &held) != nil {
		return nil
	}
	return held
}
